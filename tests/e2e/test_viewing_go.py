"""`top` and `merge` agree with `go tool pprof`, on Go's own profiles and on profcast's."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

from support import profiles, running
from viewing.reports import table

pytest_plugins = ["viewing.fixtures"]

UNITS = {"cpu": "ns", "delay": "ns", "inuse_space": "B", "alloc_space": "B"}


@pytest.fixture(scope="module")
def from_go(tmp_path_factory):
    go = shutil.which("go") or pytest.skip("go is not installed")
    folder = tmp_path_factory.mktemp("go")
    # An empty cache would have Go compile its standard library first.
    environment = {"GOCACHE": running.output_of(go, "env", "GOCACHE").strip(), "CGO_ENABLED": "0",
                   "HOME": str(folder), "PATH": os.environ["PATH"]}
    source = Path(__file__).parent / "viewing/programs/producer.go"
    subprocess.run([go, "run", source], cwd=folder, env=environment, check=True, timeout=300)
    return folder


def go_table(sample_type, *arguments):
    unit = [f"-unit={UNITS[sample_type]}"] if sample_type in UNITS else []
    return table(profiles.go_pprof(
        "-top", "-nodefraction=0", "-symbolize=none", f"-sample_index={sample_type}", *unit,
        *arguments))


@pytest.mark.parametrize("flags, sample_type, files", [
    ("--kind=cpu", "cpu", "cpu-*"),
    ("--sample-type=samples", "samples", "cpu-*"),
    ("--kind=contention", "delay", "mutex-*"),
    ("--kind=alloc", "alloc_space", "heap-*"),
    ("--kind=heap", "inuse_space", "heap-1*"),
    ("--sample-type=inuse_objects", "inuse_objects", "heap-1*"),
    ("--sample-type=goroutine", "goroutine", "goroutine-1*"),
])
def test_every_function_of_gos_profiles_agrees(top, merge, from_go, tmp_path, flags, sample_type,
                                               files):
    expected = go_table(sample_type, *from_go.glob(files))
    assert expected and table(top("--exact", "-n0", flags, from_go).text) == expected

    merge(flags, "-o", "sum.pb.gz", from_go)
    assert go_table(sample_type, tmp_path / "sum.pb.gz") == expected

    leaves = {}
    for line in merge(flags, "--format=folded", "-o", "-", from_go).text.splitlines():
        stack, value = line.rsplit(" ", 1)
        leaves[stack.split(";")[-1]] = leaves.get(stack.split(";")[-1], 0) + int(value)
    assert leaves == {name: flat for name, (flat, _) in expected.items() if flat}


def test_a_folder_of_gos_profiles_shows_each_kind(top, from_go):
    titles = [line.split(":")[0] for line in top(from_go).text.splitlines() if line[:1].isalpha()]
    assert titles == ["cpu", "heap", "contention", "goroutine"]


def test_profcasts_own_windows_agree_with_and_without_a_focus(build, top, tmp_path):
    running.profile(build, tmp_path, [running.host(build, "cpu_groups"), "100"],
                    {"window": "100ms", "cpu.rate": 1000})
    files = profiles.files_of_kind(tmp_path / "out", "cpu")
    for flags in [], ["--focus=burn_ms", "--ignore=clock_gettime"]:
        expected = go_table("cpu", *flags, *files)
        assert "burn_ms" in expected
        assert table(top("--exact", "-n0", "--kind=cpu", *flags, "out").text) == expected
