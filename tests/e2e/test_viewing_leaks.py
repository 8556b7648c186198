"""The leak report. tests/unit/viewer/test_viewer_growth.c tries its statistics."""

import re
import subprocess
import time

import pytest

from support import profiles, running
from viewing.files import MIB, write

pytest_plugins = ["viewing.fixtures"]


def ranked(text):
    """The leaf of each stack in the report, with the line above it."""
    return {leaf: line for line, leaf in re.findall(r"^ +\d+\. (.*)\n +(.*)", text, re.MULTILINE)}


def write_life(folder, first_minute, count, stacks, **source):
    """A snapshot each minute; `stacks` maps names to MiB as a function of the age."""
    for age in range(count):
        values = {name: size(age) * MIB for name, size in stacks.items()}
        write(folder, "heap", values, 60 * (first_minute + age), **source)


def test_growing_stacks_are_ranked_by_their_rate(top, tmp_path):
    write_life(tmp_path, 0, 20, {
        "main;slow": lambda age: 500 + age,
        "main;serve;fast": lambda age: 3 * age,
        "main;cache": lambda age: 100 * min(age, 5),
        "main;jump": lambda age: 900 * (age > 12),
        "main;steady": lambda age: 50 + age % 3,
    })
    text = top("--leaks", ".").text
    assert ranked(text) == {
        "fast": "+3.00 MiB per minute for 19.0 min, to 57.0 MiB at 2027-01-04 00:19:00 UTC",
        "slow": "+1.00 MiB per minute for 19.0 min, to 519 MiB at 2027-01-04 00:19:00 UTC",
    }
    assert text.split().index("fast") + 1 == text.split().index("serve")
    assert list(ranked(text)) == ["fast", "slow"]
    assert top(".").text.endswith(text)
    backwards = sorted(tmp_path.iterdir(), reverse=True)
    assert list(ranked(top("--leaks", "--ignore=serve", *backwards).text)) == ["slow"]


@pytest.mark.parametrize("lives", [
    [{"run": run, "labels": {"pid": "4000"}} for run in (1, 2, 3)],
    [{"labels": {"pid": pid}} for pid in ("4000", "4100", "4200")],
    [{"labels": {"pid": "7"}}] * 3,
    [{}] * 3,
], ids=["new engine", "new pid", "container", "no pid"])
def test_restarts_hide_no_leak_and_make_none(top, tmp_path, lives):
    for number, (source, count) in enumerate(zip(lives, (20, 20, 5), strict=True)):
        write_life(tmp_path, 20 * number, count, {
            "leak": lambda age: 2 * age + 1,
            "cache": lambda age: 5 * min(age, 6),
            "larger_in_each_build": lambda age: 1 + 3 * number,
        }, **source)
    report = ranked(top("--leaks", ".").text)
    assert list(report) == ["leak"]
    assert re.fullmatch(r"\+2.00 MiB per minute .*; it grew in 3 of 3 processes", report["leak"])


def test_batches_in_one_known_process_are_not_restarts(top, tmp_path):
    write_life(tmp_path, 0, 40, {"batch": lambda age: 1 + age % 8 * 10}, labels={"pid": "4000"})
    report = top("--leaks", ".").text
    assert report == "leaks: no stack keeps growing; 40 heap snapshots, 1 process\n"


def test_a_leak_that_a_new_build_brought_is_found(top, tmp_path):
    write_life(tmp_path, 0, 30, {"table": lambda age: 10}, run=1)
    write_life(tmp_path, 30, 8, {"table": lambda age: 10 + age}, run=2)
    assert "in 1 of 2 processes" in ranked(top("--leaks", ".").text)["table"]


def test_freeing_everything_at_exit_hides_no_growth(top, tmp_path):
    write_life(tmp_path, 0, 5, {"log": lambda age: 1 + age}, labels={"pid": "4000"})
    write(tmp_path, "heap", {"stdio": 1}, 300, labels={"pid": "4000"},
          comments=["max_resident_bytes=1"])
    assert list(ranked(top("--leaks", ".").text)) == ["log"]


def test_too_few_snapshots_give_no_verdict(top, tmp_path):
    write_life(tmp_path, 0, 3, {"leak": lambda age: 1 + age})
    assert "needs 4 heap snapshots" in top("--leaks", ".", status=1).stderr
    assert "leaks" not in top(".").text


def test_a_real_leak_is_told_from_a_cache_and_from_churn(build, top, tmp_path):
    folder = tmp_path / "out"
    arguments, environment = running.invocation(
        build, "run", [running.host(build, "heap_leaking")],
        {"output.dir": folder, "window": "100ms", "heap.interval": "4KiB"})
    snapshots = []
    with subprocess.Popen(arguments, env=environment, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, bufsize=0) as program:
        # One snapshot after each step, however slow the machine is. The last quarter is judged by
        # itself too, and with 8 snapshots in it the churn needs 4.8 standard errors to pass.
        for _ in range(32):
            program.stdin.write(b".")
            assert program.stdout.readline() == b"done\n"
            done_ns = time.time_ns()
            while program.poll() is None:
                files = profiles.files_of_kind(folder, "heap")
                if files and profiles.load(files[-1]).time_ns > done_ns:
                    snapshots.append(files[-1])
                    break
                time.sleep(0.005)
    assert list(ranked(top(*snapshots).text)) == ["lose_blocks"]
