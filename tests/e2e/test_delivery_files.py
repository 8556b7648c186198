"""The file destination."""

import re
import shutil
import subprocess
from datetime import datetime, UTC
from pathlib import Path

import pytest

from support.driver import SECOND, wait_until
from support.profiles import files_of_kind, go_pprof, load, load_kind

pytest_plugins = ["support.delivery_fixtures"]


def test_each_kind_gets_a_file_named_by_service_kind_and_time(start_driver, tmp_path):
    driver = start_driver(output_dir="a/b")
    moment = datetime(2028, 2, 29, 23, 59, 58, tzinfo=UTC)
    for kind in "cpu", "alloc", "heap", "peak", "killed":
        driver.submit(kind, time_ns=int(moment.timestamp()) * SECOND + 7_000_000)
    assert driver.flush()

    names = sorted(path.name for path in (tmp_path / "a/b").iterdir())
    kinds = [re.fullmatch(r"shop\.(\w+)\.20280229T235958007Z\.[0-9a-f]{8}-\d\.pb\.gz", name)[1]
             for name in names]
    assert kinds == ["alloc", "cpu", "heap", "killed", "peak"]
    assert load_kind(tmp_path / "a/b", "cpu")[0].total("samples", under="leaf_3") == 3


def test_windows_of_one_millisecond_get_rising_times(start_driver, tmp_path):
    driver = start_driver()
    for weight in range(1, 13):
        driver.submit(time_ns=10**18, weight=weight, stacks=1)
    driver.finish()

    found = load_kind(tmp_path / "profiles", "cpu")
    assert [profile.total("samples") for profile in found] == list(range(1, 13))
    assert [profile.time_ns for profile in found] == [10**18 + n * 10**6 for n in range(12)]


def test_an_empty_flow_writes_no_file_but_an_empty_heap_does(start_driver, tmp_path):
    driver = start_driver()
    driver.submit("cpu", stacks=0)
    driver.submit("heap", stacks=0)
    driver.finish()
    assert [path.name.split(".")[1] for path in (tmp_path / "profiles").iterdir()] == ["heap"]


def test_any_service_name_stays_in_the_folder_and_apart_from_others(start_driver, tmp_path):
    driver = start_driver(output_dir="deep/out")
    services = ["../../up", "a b", "a/b", "a_b", "", ".", "-rf", "$(x)\n", b"\xff", "x" * 999,
                "x" * 1000, "python3.11"]
    for service in services:
        driver.submit(service=service)
    driver.finish()

    files = list(tmp_path.rglob("*.pb.gz"))
    assert {path.parent for path in files} == {tmp_path / "deep/out"}
    stems = {path.name.split(".cpu.")[0] for path in files}
    assert len(stems) == len(services) and {"a_b", "python3.11"} < stems
    assert all(re.fullmatch(r"\w[\w.-]*", stem, re.ASCII) for stem in stems)


@pytest.mark.parametrize("compression", ["gzip", "zstd"])
def test_the_summary_has_a_command_that_opens_only_this_run(start_driver, tmp_path, compression):
    settings = {"output_dir": "it's $(touch planted) *", "output_compression": compression}
    for weight in 100, 1:
        driver = start_driver(**settings)
        for kind in "heap", "cpu", "cpu":
            driver.submit(kind, weight=weight)
        driver.flush()
        driver.ask("summary")
        driver.finish()

    wrote, _, command = driver.log.splitlines()
    assert wrote == f"profcast: wrote 3 profiles to {tmp_path}/it's $(touch planted) *"
    # The shell expands the command; this `go` only lists the arguments.
    script = 'go() { printf "%s\\n" "$@"; }; ' + command.removeprefix("profcast: open with: ")
    words = subprocess.check_output(["sh", "-c", script], cwd=tmp_path, text=True).splitlines()
    assert words[:2] == ["tool", "pprof"]
    assert "100% of 120ms total" in go_pprof(*words[2:])
    assert not (tmp_path / "planted").exists()


def test_the_summary_opens_no_empty_snapshot(start_driver):
    driver = start_driver()
    driver.submit("heap", stacks=0)
    driver.flush()
    driver.ask("summary")
    assert "open with" not in driver.log

    driver.submit("peak")
    driver.submit("heap", stacks=0)
    driver.flush()
    driver.ask("summary")
    assert ".peak." in driver.log.partition("open with")[2]


def test_the_summary_opens_no_kind_that_the_cap_has_deleted(start_driver, tmp_path):
    driver = start_driver(output_dir="out", output_max_size="16KiB")
    driver.submit("cpu")
    for _ in range(30):
        driver.submit("heap", stacks=100)
    driver.flush()
    driver.ask("summary")
    assert not list(tmp_path.glob("out/*.cpu.*"))
    assert "leaf_100" in go_pprof("-top", driver.log.split()[-1])


def test_a_peak_replaces_the_previous_one_of_its_series(start_driver, tmp_path):
    driver = start_driver()
    for weight in 1, 2, 3:
        driver.submit("peak", weight=weight, stacks=1)
    driver.submit("peak", weight=9, stacks=1, labels=["pid=2"])
    driver.finish()
    peaks = load_kind(tmp_path / "profiles", "peak")
    assert [profile.total("inuse_objects") for profile in peaks] == [3, 9]


def test_the_cap_deletes_only_the_oldest_files_of_that_service(start_driver, tmp_path):
    folder = tmp_path / "profiles"
    earlier = start_driver()
    for kind, service in ("killed", "shop"), ("alloc", "shop"), ("cpu", "shop.cpu"), ("cpu", "db"):
        earlier.submit(kind, service, time_ns=10**18)
    earlier.finish()
    (doomed,) = files_of_kind(folder, "alloc")
    for name in "shop.cpu.mine.pb.gz", doomed.name + ".bak", "notes.txt":
        (folder / name).write_bytes(bytes(50_000))
    safe = set(folder.iterdir()) - {doomed}

    driver = start_driver(output_max_size="8KiB")
    for weight in range(1, 101):
        driver.submit(weight=weight, stacks=1)
    driver.finish()

    ours = sorted(set(folder.iterdir()) - safe)
    assert safe < set(folder.iterdir()) and not doomed.exists()
    used = sum(path.stat().st_size for path in ours + files_of_kind(folder, "killed"))
    assert 7000 < used <= 8192
    assert [load(path).total("samples") for path in ours] == list(range(101 - len(ours), 101))
    assert driver.log.count("oldest are being deleted") == 1


def test_a_profile_above_the_cap_is_still_kept(start_driver, tmp_path):
    driver = start_driver(output_max_size="1KiB")
    driver.submit("killed", stacks=500)
    total = driver.submit(stacks=600)
    driver.finish()
    assert [load(path).total("samples") for path in (tmp_path / "profiles").iterdir()] == [total]


def test_a_removed_folder_is_made_again(start_driver, tmp_path):
    driver = start_driver(output_dir="a/b")
    shutil.rmtree(tmp_path / "a")
    driver.submit()
    assert driver.flush()
    assert len(files_of_kind(tmp_path / "a/b", "cpu")) == 1


def test_a_folder_that_cannot_be_made_fails_the_start(start_driver, tmp_path):
    (tmp_path / "taken").touch()
    driver = start_driver(output_dir="taken")
    assert not driver.has_started
    assert f"cannot write profiles to {tmp_path}/taken: Not a directory" in driver.log


def test_a_full_disk_loses_no_total_and_leaves_no_partial_file(start_driver, small_disk):
    folder, wrapper = small_disk
    driver = start_driver(wrapper, output_dir=folder, queue_max_size="16KiB")
    inside = Path(f"/proc/{driver.process.pid}/root{folder}")
    (inside / "ballast").write_bytes(bytes(64 << 10))
    total = sum(driver.submit(weight=weight) for weight in range(1, 101))
    assert not driver.flush()
    assert driver.log.count("No space left on device") == 1

    (inside / "ballast").unlink()
    subprocess.run(["nsenter", "-t", str(driver.process.pid), "-U", "-m", "--preserve-credentials",
                    "mount", "-o", "remount,size=1m", folder], check=True)
    wait_until(lambda: not driver.metric("profiles_waiting"))
    assert driver.metric("profiles_merged_total") > 0
    assert sum(load(path).total("samples") for path in inside.iterdir()) == total


def test_a_file_size_limit_costs_only_the_large_profile(start_driver, tmp_path):
    driver = start_driver(["prlimit", "--fsize=2000"])
    driver.submit(stacks=1000)
    total = driver.submit()
    assert not driver.flush()
    driver.finish()
    assert "File too large" in driver.log
    assert [load(path).total("samples") for path in (tmp_path / "profiles").iterdir()] == [total]


def test_a_stop_without_time_still_writes_the_files(start_driver, tmp_path):
    driver = start_driver()
    driver.submit()
    driver.finish(0)
    assert len(files_of_kind(tmp_path / "profiles", "cpu")) == 1


def test_files_alone_load_no_http_library(start_driver):
    driver = start_driver()
    driver.submit()
    assert driver.flush()
    assert not re.search("curl|microhttpd", Path(f"/proc/{driver.process.pid}/maps").read_text())
