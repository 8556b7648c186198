"""What `top`, `flame` and `merge` share: finding, selecting and combining profiles."""

import contextlib
import gzip
import os
import pty
import shutil
import subprocess
import time
from compression import zstd

import pytest

from flame.inputs import crowd, encode
from support import profiles
from viewing.files import START, write
from viewing.reports import flat, table

pytest_plugins = ["viewing.fixtures"]


def test_gzip_zstd_and_bare_files_are_read_whatever_their_names(top, tmp_path):
    for index, pack in enumerate([gzip.compress, zstd.compress, bytes]):
        bare = encode([(["work"], 10**index, {})], ["cpu/nanoseconds"], START + index, 1)
        (tmp_path / f"{index}.pprof").write_bytes(pack(bare))
    (tmp_path / "notes.txt").write_text("not a profile")
    assert flat(top, ".") == {"work": 111}


@pytest.mark.parametrize("name", ["-", "/dev/stdin"])
def test_a_profile_comes_from_a_pipe(top, merge, tmp_path, name):
    piped = encode([(["work"], 1, {"thread": "a"}), (["work"], 4, {"thread": "b"})]
                   + [([f"{index:0999}"], 0, {}) for index in range(99)],
                   ["cpu/nanoseconds"], START, 1)
    assert table(top("--exact", name, input=piped).text)["work"] == (5, 5)
    assert "+3" in top("--exact", "--base-thread=a", "--thread=b", name, input=piped).text
    merge("-o", "sum.pb.gz", name, name, input=gzip.compress(piped))
    assert flat(top, "sum.pb.gz")["work"] == 5


def test_standard_input_without_a_profile_is_explained(top):
    assert "-: nothing came from it" in top("-", input=b"", status=1).stderr
    with open("/dev/zero", "rb") as endless:
        assert "-: it is too large" in top("-", stdin=endless, status=1).stderr
    reader, writer = pty.openpty()
    assert "-: it is a terminal" in top("-", stdin=writer, status=1).stderr
    os.close(reader)
    os.close(writer)


def test_a_pipe_in_a_folder_is_not_waited_for(top, tmp_path):
    os.mkfifo(tmp_path / "pipe.pb")
    assert "pipe.pb: not a regular file" in top(".", status=1).stderr


@pytest.mark.parametrize("flags, expected", [
    ("", "abcd"),
    ("--thread main", "ad"),
    ("--thread worker-1", "b"),
    ("--thread worker-* --label pid=8", "c"),
    ("--thread worker-1 --thread main", "abd"),
    ("--label route=[other]", "d"),
    ("--label route=/buy --label route=/sell --label pid=7", "ab"),
    ("--focus ^parse$", "ab"),
    ("--focus parse --ignore ^b$", "ac"),
    ("--focus=^a$ --focus=^d$", "ad"),
    ("--focus absent", ""),
])
def test_samples_are_selected(top, tmp_path, flags, expected):
    write(tmp_path, "cpu", [
        (["main", "parse", "a"], 1, {"thread": "main", "pid": "7", "route": "/buy"}),
        (["run", "parse", "b"], 2, {"thread": "worker-1", "pid": "7", "route": "/sell"}),
        (["run", "reparse", "c"], 4, {"thread": "worker-10", "pid": "8", "route": "/buy"}),
        (["main", "d"], 8, {"thread": "main", "pid": "9", "route": "[other]"}),
    ])
    text = top("--exact", *flags.split(), ".").text
    assert "".join(sorted(name for name in table(text) if len(name) == 1)) == expected
    assert ("selected from 15" in text) == (expected != "abcd")


@pytest.mark.parametrize("flags, expected", [
    ("--since 2027-01-04T00:00:10", "bcd"),
    ("--until 2027-01-04T01:00:10+01:00", "a"),
    ("--since 20270104T000010000Z --until @1799020830", "bc"),
    ("--service shop", "c"),
    ("--service a* --run 00000002", "b"),
])
def test_files_are_selected(top, tmp_path, flags, expected):
    write(tmp_path, "cpu", {"a": 1}, at=0)
    write(tmp_path, "cpu", {"b": 1}, at=10, run=2)
    write(tmp_path, "cpu", {"c": 1}, at=20, run=2, service="shop")
    write(tmp_path, "cpu", {"d": 1}, at=30, name="renamed.pb.gz")
    assert "".join(flat(top, *flags.split(), ".")) == expected


def test_a_label_of_the_settings_selects_whole_files_but_not_sums(top, merge, tmp_path):
    write(tmp_path / "in", "cpu", {"old": 1}, at=0, comments=["#label version=1"])
    write(tmp_path / "in", "cpu", {"new": 2}, at=10, comments=["#label version=2"])
    assert flat(top, "--label=version=2", "in") == {"new": 2}
    assert "1 file, 10.0 s recorded" in top("--label=version=2", "in").text
    merge("-o", "sum.pb.gz", "in")
    assert flat(top, "--label=version=2", "sum.pb.gz") == {}


def test_a_duration_counts_back_from_now(top, tmp_path):
    now = int(time.time()) - START
    for name, hours in ("old", 5), ("middle", 3), ("new", 1):
        write(tmp_path, "cpu", {name: 1}, at=now - 3600 * hours)
    assert flat(top, "--since", "4h", "--until", "2h", ".") == {"middle": 1}


def test_an_empty_selection_says_what_there_is(top, tmp_path):
    write(tmp_path, "cpu", {"a": 1}, at=5)
    write(tmp_path, "heap", {"a": 1}, at=15)
    message = top("--kind", "wall", ".", status=1).stderr
    assert "cpu heap, from 2027-01-04 00:00:05 to 2027-01-04 00:00:15 UTC" in message
    assert "samples, cpu, inuse_objects" in top("--sample-type", "x", ".", status=1).stderr
    assert flat(top, "--sample-type", "inuse_objects", ".") == {"a": 1}


def test_the_heap_is_that_of_the_instances_that_were_running_at_the_end(top, tmp_path):
    def instance(name, times, **source):
        for at in times:
            write(tmp_path, "heap", {name: at}, at, **source)

    instance("replica", [70, 85, 100], run=1)
    instance("other_replica", [77, 92], run=2)
    instance("before_restart", [60, 75, 90], run=3, service="db")
    instance("after_restart", [99], run=4, service="db")
    instance("stopped", [10, 25, 40], run=5, service="job")
    instance("seldom", [-550, 50], run=6, service="slow")
    assert flat(top, ".") == {
        "replica": 100, "other_replica": 92, "after_restart": 99, "seldom": 50,
    }
    assert "of 4 instances" in top(".").text and "2 other runs" in top(".").text
    assert flat(top, "--until", f"@{START + 41}", ".") == {"stopped": 40}


def test_other_labels_in_the_same_run_are_no_restart(top, tmp_path):
    for at in 10, 25:
        write(tmp_path, "heap", {"old": at}, at, label_hash="0000000a")
    write(tmp_path, "heap", {"new": 1}, at=30, label_hash="12345678")
    assert flat(top, ".") == {"old": 25, "new": 1}


def test_the_heap_of_a_program_that_exited_is_not_added_to_the_next_one(top, tmp_path):
    for at, name in enumerate(["first", "second"]):
        write(tmp_path, "heap", {name: 1}, at, service=name, comments=["max_resident_bytes=1"])
    assert flat(top, ".") == {"second": 1}


@pytest.mark.parametrize("kind", ["peak", "killed"])
def test_a_process_s_snapshots_are_never_summed(top, merge, tmp_path, kind):
    write(tmp_path / "in", kind, {"first": 9}, at=1, service="a")
    write(tmp_path / "in", kind, {"last": 5}, at=2, service="b")
    assert flat(top, "in") == {"last": 5}
    merge("-o", "kept.pb.gz", "in")
    assert top("kept.pb.gz").text.startswith(f"{kind}: 5 B")


def write_mostly_idle(folder, recorded_share=1):
    """Six windows of 10 s, of which the first and the fourth have a second of CPU time."""
    def lull(first, end):
        times = [(START + 10 * window) * 10**9 for window in (first, end)]
        recorded = int((times[1] - times[0]) * recorded_share)
        return [f"#no cpu samples (from, to, recorded ns): {times[0]} {times[1]} {recorded}"]

    for window in range(6):
        if window in (0, 3):
            write(folder, "cpu", {"work": 10**9}, at=10 * window, comments=lull(1, window))
        write(folder, "heap", {"cache": 1}, at=10 * window + 10,
              comments=lull(window // 3 * 3 + 1, window + 1))


def test_empty_windows_count_in_a_rate(top, tmp_path):
    write_mostly_idle(tmp_path)
    assert "3.3% of a core; 2 files, 60.0 s recorded" in top("--kind=cpu", ".").text
    for edge in 20, 30:
        assert f"{edge}.0 s recorded" in top("--kind=cpu", f"--until=@{START + edge}", ".").text
        assert f"{60 - edge}.0 s rec" in top("--kind=cpu", f"--since=@{START + edge}", ".").text


def test_without_heap_files_those_up_to_the_last_file_count(top, tmp_path):
    write_mostly_idle(tmp_path)
    files = profiles.files_of_kind(tmp_path, "cpu")
    assert "2 files, 40.0 s recorded" in top(*files).text
    assert "1 file, 10.0 s recorded" in top(files[1]).text


def test_empty_windows_count_as_far_as_they_were_recorded(top, tmp_path):
    write_mostly_idle(tmp_path, recorded_share=0.25)
    assert "2 files, 30.0 s recorded" in top("--kind=cpu", ".").text


def test_a_partial_snapshot_says_so(top, tmp_path):
    write(tmp_path, "heap", {"cache": 1}, comments=["partial: it has only some blocks"])
    assert "Note: partial: it has only some blocks" in top(".").text


def test_appending_counts_each_empty_window_once(merge, top, tmp_path):
    write_mostly_idle(tmp_path / "in")
    for until, seconds in (25, 25), (99, 60), (99, 60):
        merge("--kind=cpu", f"--until=@{START + until}", "--append", "-o", "sum.pb.gz", "in")
        assert profiles.load(tmp_path / "sum.pb.gz").duration_ns == seconds * 10**9
        assert "60.0 s recorded" in top("--kind=cpu", "sum.pb.gz", "in").text


def test_a_sum_of_replicas_says_so_and_keeps_its_span(top, merge, tmp_path):
    for run, at in (1, 0), (2, 0), (2, 100):
        write(tmp_path / "in", "cpu", {"work": 5 * 10**9}, at, run=run)
    assert "50% of a core for the average instance;" in top("in").text
    assert "50% of a core;" in top("--run=00000002", "in").text
    merge("-o", "sum.pb.gz", "in")
    assert "30.0 s recorded, 2027-01-04 00:00:00 to 00:01:50 UTC" in top("sum.pb.gz").text


def test_a_sum_of_running_totals_has_a_warning(top, tmp_path):
    for at in 0, 10:
        write(tmp_path, "alloc", {"work": 1 + at}, at, seconds=0, name=f"{at}.prof")
    assert "running totals" in top(".").text and "running totals" not in top("10.prof").text


def test_a_window_counts_once_from_a_backup_or_a_result(top, merge, tmp_path):
    first = write(tmp_path / "live", "cpu", {"work": 1}, at=0)
    shutil.copytree(tmp_path / "live", tmp_path / "backup")
    (tmp_path / "backup" / first.name).with_suffix(".zst").write_bytes(
        zstd.compress(gzip.decompress(first.read_bytes())))
    merge("-o", "sum.pb.gz", "live")
    write(tmp_path / "live", "cpu", {"work": 10}, at=10)
    assert flat(top, "live", "backup") == flat(top, "sum.pb.gz", "live") == {"work": 11}
    assert "skipped 2 inputs" in top("live", "backup").stderr


def test_an_unpacked_copy_is_the_same_window(top, tmp_path):
    packed = write(tmp_path, "cpu", {"work": 1})
    packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
    assert flat(top, ".") == flat(top, "--service=app", packed.stem) == {"work": 1}


def test_damaged_files_are_named_and_the_rest_is_shown(top, tmp_path):
    write(tmp_path, "cpu", {"work": 1})
    cut = write(tmp_path, "cpu", {"work": 10}, at=10)
    cut.write_bytes(cut.read_bytes()[:-9])
    (tmp_path / "text\x1b[2J\x9b.pb").write_text("text")
    (tmp_path / "dangling.pb").symlink_to("nowhere")
    result = top("--exact", ".", status=1)
    assert table(result.text) == {"work": (1, 1)}
    for part in cut.name, "text?[2J??.pb: it is not a pprof", "dangling.pb: No such", "lacks 3":
        assert part in result.stderr


def inlining_bomb():
    wire = profiles.compile_proto("pprof/profile.proto").Profile(
        string_table=["", "cpu"], sample_type=[{"type": 1}], function=[{"id": 1, "name": 1}],
        location=[{"id": 1, "line": [{"function_id": 1}] * 20_000}],
        sample=[{"location_id": [1] * 20_000, "value": [1]}])
    return gzip.compress(wire.SerializeToString())


BOMBS = {
    "gzip": lambda: gzip.compress(bytes(1 << 22)) * 2560,
    "zstd": lambda: zstd.compress(bytes(1 << 22)) * 25600,
    "inlining": inlining_bomb,
    "empty samples": lambda: gzip.compress(b"\x12\x00" * (1 << 21)) * 60,
    "empty labels": lambda: (gzip.compress(b"\x12\x80\x80\x80\x40")
                             + gzip.compress(b"\x1a\x00" * (1 << 21)) * 32),
}


@pytest.mark.parametrize("bomb", BOMBS)
def test_a_bomb_is_refused_in_bounded_memory(build, tmp_path, bomb):
    (tmp_path / "bomb.pb.gz").write_bytes(BOMBS[bomb]())
    result = subprocess.run(
        ["sh", "-c", 'ulimit -v 600000; exec "$@"', "sh", build / "profcast", "top", tmp_path],
        capture_output=True, text=True, timeout=60, check=False)
    assert result.returncode == 1
    assert "bomb.pb.gz: it is too large: the limit is" in result.stderr


def test_progress_shows_only_on_a_terminal_and_is_taken_away(build, top, tmp_path):
    (tmp_path / "a.pb").write_bytes(encode(crowd(1000), ["cpu/nanoseconds"], 1, 1)
                                    + b"\xa2\x06\x80\x80\x40" + bytes(1 << 20))  # Unknown field.
    (tmp_path / "b.pb").write_text("text")
    reader, writer = pty.openpty()
    subprocess.run([build / "profcast", "top", tmp_path], stdout=subprocess.DEVNULL, stderr=writer,
                   check=False)
    os.close(writer)
    shown = ""
    with contextlib.suppress(OSError):  # A terminal passes text on in pieces, and then gives EIO.
        while piece := os.read(reader, 65536):
            shown += piece.decode()
    os.close(reader)
    assert shown.startswith("\r\x1b[Kprofcast: reading file 1 of 2\r\x1b[K")
    assert f"\r\x1b[Kprofcast: {tmp_path}/b.pb: " in shown
    assert "\x1b" not in top(".", status=1).stderr


@pytest.mark.parametrize("flags, message", [
    ("--since yesterday", '--since: "yesterday" is not a time'),
    ("--since 1h --until 2h", "--since must be earlier than --until"),
    ("--label pid", "write KEY=VALUE"),
    ("--focus (", "not a regular expression"),
    ("--cum=1", "--cum takes no value"),
    ("--scale none", "goes with --base"),
    ("--base-since 1h", "say with --since where"),
    ("--base-run 0123abcd", "say with --run what"),
    ("-n many", "-n takes a whole number"),
    ("--cover 0", "percentage"),
    ("--cover 101", "percentage"),
    ("--cover nan", "percentage"),
    ("--plain", "go with --cover"),
    ("--leaks --kind cpu", "--leaks"),
    ("--leaks --cover 9", "choose one"),
])
def test_mistakes_are_explained(top, flags, message):
    assert message in top(*flags.split(), status=2).stderr
