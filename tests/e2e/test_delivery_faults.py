"""Retries, back-off and backpressure, against servers and networks that fail."""

import email.utils
import os
import time
from itertools import pairwise

import pytest

from support.driver import SECOND, wait_until
from support.profiles import load_kind
from support.relay import Relay
from support.standins import Reply

pytest_plugins = ["support.delivery_fixtures"]


def test_refused_connections_are_retried_and_logged_once(start_driver, standin, relay):
    driver = start_driver(**standin.settings(url=relay.url))
    total = driver.submit() + driver.submit("cpu", weight=2)
    assert not driver.flush()
    wait_until(lambda: driver.metric("delivery_retries_total") > 15)

    relay.listen()
    wait_until(lambda: "works again" in driver.log and not driver.metric("profiles_waiting"))
    assert standin.total() == total
    assert driver.log.count("cannot deliver") == 1


@pytest.mark.parametrize("fault", ["reset", "silence", "crawl"])
def test_a_broken_transfer_is_repeated_without_a_duplicate(start_driver, standin, relay, fault):
    relay.fault = fault
    relay.listen()
    settings = standin.settings(url=relay.url)
    driver = start_driver(**settings, upload_timeout="150ms")
    total = driver.submit(stacks=300)
    wait_until(lambda: driver.metric("delivery_retries_total") >= 2)
    driver.finish(0)
    assert not standin.uploads

    # The short timeout could also cut off a good transfer on a busy machine.
    relay.heal()
    start_driver(**settings).drain()
    assert standin.total() == total


@pytest.mark.parametrize("status", ["THROTTLED", "FAILED", "UNAVAILABLE"])
def test_a_passing_failure_gets_the_same_request_again(start_driver, standin, status):
    standin.script.extend([Reply(getattr(standin, status))] * 3)
    driver = start_driver(**standin.settings())
    total = driver.submit()
    driver.drain()
    assert standin.total() == total
    assert len(standin.requests) == 4 and len({request.body for request in standin.requests}) == 1


@pytest.mark.parametrize("status", ["INVALID", "UNAUTHENTICATED"])
def test_a_refusal_is_logged_once_and_not_resent(start_driver, standin, tmp_path, status):
    standin.script.extend([Reply(getattr(standin, status), "no 100% way")] * 2)
    driver = start_driver(**standin.settings())
    totals = [driver.submit(weight=weight) for weight in (1, 2, 3)]
    assert not driver.flush()
    assert driver.flush()

    assert (len(standin.requests), standin.total()) == (3, totals[2])
    assert driver.log.count("no 100% way") == 1
    (kept,) = tmp_path.rglob("refused")
    assert [profile.total("samples") for profile in load_kind(kept, "cpu")] == totals[:2]


def test_a_login_page_is_no_success(start_driver, pyroscope):
    pyroscope.outage = Reply(200, headers={"Content-Type": "text/html"})
    driver = start_driver(**pyroscope.settings())
    driver.submit()
    assert not driver.flush()
    assert "HTTP 200 with a web page" in driver.log


def test_only_an_ambiguous_failure_causes_a_duplicate(start_driver, standin):
    standin.script.append(Reply(standin.FAILED, stores=True))
    driver = start_driver(**standin.settings())
    driver.submit()
    driver.drain()
    first, second = standin.uploads
    assert first == second


def test_a_profile_that_always_fails_holds_back_no_other(start_driver, standin):
    standin.poison = "bad"
    driver = start_driver(**standin.settings())
    driver.submit(service="bad")
    total = 0
    for turn in range(1, 4):
        total += driver.submit()
        wait_until(lambda: standin.total() == total)
        wait_until(lambda: len(standin.requests) >= min(12, 4 * (turn + 1)) + turn)
    driver.drain()
    assert (len(standin.requests), driver.metric("profiles_refused_total")) == (12 + 3, 1)


def test_a_long_run_of_500s_gives_up_on_nothing(start_driver, standin):
    standin.outage = Reply(standin.FAILED)
    driver = start_driver(**standin.settings())
    total = sum(driver.submit(weight=weight) for weight in range(1, 5))
    wait_until(lambda: driver.metric("delivery_retries_total") == 16)
    standin.outage = None
    total += driver.submit()
    driver.drain()
    assert standin.total() == total


def test_the_pause_doubles_up_to_its_cap(start_driver, pyroscope):
    pyroscope.script.extend([Reply(503)] * 8)
    driver = start_driver(**pyroscope.settings(), queue_max_backoff="256ms")
    driver.submit()
    wait_until(lambda: pyroscope.uploads)
    times = [request.arrived for request in pyroscope.requests]
    least = [0.002, 0.004, 0.008, 0.016, 0.032, 0.064, 0.128, 0.128]
    pauses = [later - earlier for earlier, later in pairwise(times)]
    assert all(pause >= limit for pause, limit in zip(pauses, least, strict=True))


def test_retry_after_in_seconds_is_waited_out(start_driver, pyroscope):
    pyroscope.script.append(Reply(429, headers={"Retry-After": "1"}))
    driver = start_driver(**pyroscope.settings())
    driver.submit()
    assert driver.flush()
    assert pyroscope.requests[1].arrived - pyroscope.requests[0].arrived >= 1


def test_retry_after_as_a_date_holds_even_at_exit(start_driver, pyroscope):
    date = email.utils.formatdate(time.time() + 600, usegmt=True)
    pyroscope.script.append(Reply(503, headers={"Retry-After": date}))
    driver = start_driver(**pyroscope.settings())
    driver.submit()
    assert not driver.flush()
    driver.submit()
    driver.finish()
    assert len(pyroscope.requests) == 1


def test_an_exit_tries_a_dead_server_only_a_few_times(start_driver, pyroscope):
    pyroscope.outage = Reply(503)
    driver = start_driver(**pyroscope.settings(), queue_max_backoff="1h")
    driver.submit()
    assert not driver.flush()
    driver.finish()
    assert len(pyroscope.requests) in (3, 4)  # One may have failed before the flush began.


def test_a_silent_server_holds_back_neither_others_nor_the_exit(
        start_driver, pyroscope, parca, opened, tmp_path):
    relay = opened(Relay(pyroscope.port, "silence"))
    relay.listen()
    driver = start_driver(**pyroscope.settings(url=relay.url), **parca.settings(),
                          output_dir="out")
    total = sum(driver.submit() for _ in range(5))
    wait_until(lambda: parca.total() == total and len(load_kind(tmp_path / "out", "cpu")) == 5)
    wait_until(lambda: relay.connections)

    assert not driver.flush(10)
    driver.finish(50)
    assert "no reply came before the exit" in driver.log and "stuck" not in driver.log


def test_the_exit_does_not_wait_for_a_name_lookup(start_driver):
    driver = start_driver(pyroscope_url="http://stuck.test")
    driver.submit()
    wait_until(lambda: "looking up stuck.test" in driver.log)
    driver.finish(50)
    assert "no reply came before the exit" in driver.log and "left behind" not in driver.log


def test_a_stuck_thread_holds_back_neither_submitters_nor_the_exit(
        start_driver, pyroscope, tmp_path):
    os.mkfifo(tmp_path / "ca.pem")  # Reading it blocks, as a dead network file system would.
    settings = pyroscope.settings(url=pyroscope.url.replace("http", "https"), ca_file="ca.pem")
    driver = start_driver(**settings, queue_max_size="32KiB")
    driver.submit()
    with (tmp_path / "ca.pem").open("w"):
        for _ in range(200):
            driver.submit()
        assert driver.metric("queue_bytes") <= 32 << 10
        assert driver.metric("profiles_merged_total") > 150
        driver.finish(0)
    assert "left behind" in driver.log


@pytest.mark.parametrize("room", [{"spool_max_size": 0}, {"spool_max_size": "256KiB"}],
                         ids=["memory", "spool"])
def test_an_outage_of_100_windows_costs_resolution_but_no_total(start_driver, standin, room):
    standin.outage = Reply(standin.UNAVAILABLE)
    driver = start_driver(**standin.settings(), **room, queue_max_size="128KiB")
    start = time.time_ns() - 1800 * SECOND
    cpu = alloc = 0
    for window in range(100):
        shape = {"time_ns": start + window * 15 * SECOND, "stacks": 20 + window % 7}
        cpu += driver.submit("cpu", weight=window + 1, **shape)
        alloc += driver.submit("alloc", weight=2 * window + 1, **shape)
        driver.submit("heap", weight=window + 1, **shape)
        assert driver.metric("queue_bytes") <= 128 << 10
    assert not driver.flush()
    assert driver.metric("spool_bytes") <= 256 << 10

    standin.outage = None
    driver.drain()
    assert (standin.total("samples"), standin.total("alloc_objects")) == (cpu, alloc)
    assert driver.metric("profiles_merged_total") > 100
    assert driver.metric("profiles_dropped_total") == 0
    assert standin.requests[0].body == standin.requests[-len(standin.uploads)].body

    received = [upload.profile for upload in standin.uploads_by_time()]
    flows = [profile for profile in received if profile.default_sample_type == "cpu"]
    assert all(profile.duration_ns <= 300 * SECOND for profile in flows)
    assert all(a.time_ns + a.duration_ns <= b.time_ns for a, b in pairwise(flows))
    heaps = {(profile.time_ns - start) // (15 * SECOND): profile.samples[0].values["inuse_objects"]
             for profile in received if profile.default_sample_type == "inuse_space"}
    assert 5 < len(heaps) < 50 and max(heaps) == 99
    assert all(level == window + 1 for window, level in heaps.items())


def test_what_cannot_merge_is_dropped_oldest_first_and_counted(start_driver, pyroscope):
    pyroscope.outage = Reply(503)
    driver = start_driver(**pyroscope.settings(), spool_max_size=0, queue_max_size="16KiB")
    driver.submit("killed", "crashed")
    for number in range(60):
        driver.submit(service=f"service-{number:02}")
    assert not driver.flush()
    pyroscope.outage = None
    driver.drain()

    services = [upload.labels["service_name"] for upload in pyroscope.uploads_by_time()]
    assert services[0] == "crashed" and services[-1] == "service-59"
    assert driver.metric("profiles_dropped_total") == 61 - len(services) > 0
    assert "have reached queue.max_size" in driver.log
