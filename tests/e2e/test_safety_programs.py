"""Real programs give the same output and exit status with the profiler as without it."""

import re
import signal
import subprocess
import sys

import pytest

from safety import PROGRAMS, each_home, extended, need, run_plain, run_unchanged
from support import running

each_rate = pytest.mark.parametrize(
    "settings", [{}, running.PUNISHING, running.PUNISHING | running.EVERYTHING],
    ids=["defaults", "punishing", "everything"],
)

BASH = """
trap 'echo caught' USR1
for ((i = 0; i < 30000; i++)); do text+=$((i % 7)); done
kill -USR1 $$
(echo sub; exit 3); echo $?
echo $text | tr -d 0 | wc -c
sleep 0.01 & wait $!; echo $?
trap -p; env -i grep -E 'Sig(Blk|Pnd)' /proc/self/status
"""
SQL = """
create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 60000)
select i, hex(i * 7919) h from n;
create index by_h on t(h); select count(distinct substr(h, 1, 6)), max(h) from t;
"""
PYTHON = """
import multiprocessing, signal, subprocess, threading
def work(seed):
    return len({str(index * seed) * 9 for index in range(100000)})
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(work, range(4)))
thread = threading.Thread(target=lambda: print(work(5)))
thread.start(); thread.join()
print(subprocess.run(["env", "-i", "grep", "SigBlk", "/proc/self/status"], capture_output=True))
print(signal.getsignal(signal.SIGSTKFLT), signal.pthread_sigmask(signal.SIG_BLOCK, []))
"""
PERL = """
$SIG{ALRM} = sub { print "alarm\\n" };
my %table; $table{$_ * 7919} = "x" x ($_ % 90) for 1 .. 150000;
kill ALRM => $$;
if (my $child = fork) { waitpid $child, 0; print $? >> 8, "\\n" } else { exit 4 }
print scalar(keys %table), `echo piped`;
"""
NODE = """
const {Worker} = require("worker_threads");
const table = new Map();
for (let i = 0; i < 300000; i++) table.set(String(i % 5003), Buffer.alloc(i % 200));
console.log(table.size, String(require("child_process").execSync("echo piped")));
new Worker("console.log(require('zlib').gzipSync('x'.repeat(1e6)).length)", {eval: true});
"""


def git(folder):
    numbers = range(120000)
    (folder / "old").write_text("".join(f"{number}\n" for number in numbers))
    (folder / "new").write_text("".join(f"{number + (number % 9 == 0)}\n" for number in numbers))
    return [need("git"), "diff", "--no-index", "--shortstat", "old", "new"]


def compiler(folder):
    (folder / "source.cpp").write_text("#include <map>\nstd::map<int, long> table{{1, 2}};\n")
    return [need("g++"), "-O2", "-S", "-o", "-", "source.cpp"]


COMMANDS = {
    "bash": lambda folder: [need("bash"), "-c", BASH],
    "git": git,
    "sqlite3": lambda folder: [need("sqlite3"), ":memory:", SQL],
    "python": lambda folder: [sys.executable, "-c", PYTHON],
    "perl": lambda folder: [need("perl"), "-e", PERL],
    "node": lambda folder: [need("node"), "-e", NODE],
    "node-cpu-prof": lambda folder: [need("node"), "--cpu-prof", "-e", NODE],
    "g++": compiler,
    "java": lambda folder: [need("java"), PROGRAMS / "Workload.java"],
}


def assert_samples_taken(outcome, settings):
    assert outcome.total("cpu", where=lambda s: not running.MARKERS >= set(s.stack)) > 0
    assert not settings or outcome.total("alloc_space") > 0


@each_home
@each_rate
@pytest.mark.parametrize("name", [
    pytest.param(name, marks=[extended] if name == "java" else []) for name in COMMANDS
])
def test_a_real_program_is_unchanged(build, tmp_path, home, settings, name):
    command = COMMANDS[name](tmp_path)
    if name == "g++" and home == "embedded":
        # The driver only waits, so the engine goes into the compiler itself.
        proper = run_plain(tmp_path, [command[0], "-print-prog-name=cc1plus"]).stdout.strip()
        run_plain(tmp_path, [command[0], "-E", "-o", "source.ii", "source.cpp"])
        command = [proper, "-quiet", "-fpreprocessed", "-O2", "-o", "-", "source.ii"]

    outcome = run_unchanged(build, tmp_path, home, command, settings, status=int(name == "git"))

    assert outcome.stdout
    assert_samples_taken(outcome, settings)
    if name == "node-cpu-prof":
        assert len(list(tmp_path.glob("*.cpuprofile"))) >= 2


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("compiled")

    def compile_once(source, *command):
        program = folder / source.replace(".", "_")
        if not program.exists():
            subprocess.run([*command, "-o", program, PROGRAMS / source], check=True, cwd=folder)
        return program

    return compile_once


@each_home
@each_rate
def test_a_rust_program_is_unchanged(build, tmp_path, home, settings, compiled):
    program = compiled("threads.rs", need("rustc"))
    assert_samples_taken(run_unchanged(build, tmp_path, home, [program], settings), settings)


@each_home
@each_rate
def test_a_cgo_program_is_unchanged_and_not_taken_for_killed(
    build, tmp_path, home, settings, compiled
):
    program = compiled("with_cgo.go", need("go"), "build")
    # Go ends by a system call of its own, so with an embedded engine it has to stop the profiler.
    arguments = ["stop"] if home == "embedded" else []
    outcome = run_unchanged(build, tmp_path, home, [program, *arguments], settings)
    assert_samples_taken(outcome, settings)
    assert not outcome.samples("killed")


def test_a_dynamic_go_program_without_cgo_runs_unprofiled_and_is_named(build, tmp_path, compiled):
    program = compiled(
        "without_cgo.go", "env", "CGO_ENABLED=0", need("go"), "build", "-buildmode=pie"
    )
    assert "Go without cgo" in run_unchanged(build, tmp_path, "run", [program]).stderr


def failures_of(result):
    text = result.stdout + result.stderr
    assert re.search(r"^Ran \d+ tests", text, re.MULTILINE), text[-2000:]
    print(*re.findall(r"^(?:Ran \d+ tests|OK.*|FAILED.*)", text, re.MULTILINE))
    return set(re.findall(r"^(?:FAIL|ERROR): (.*)", text, re.MULTILINE))


@extended
@each_home
@pytest.mark.parametrize("suite", ["test_signal", "test_threading", "test_subprocess", "test_os"])
def test_cpythons_own_tests_have_no_new_failure(build, tmp_path, home, suite):
    python = need("/usr/bin/python3")  # Portable builds come without the test suite.
    if run_plain(tmp_path, [python, "-c", f"import test.{suite}"]).returncode:
        pytest.skip("CPython's test suite is not installed")
    # A shell's background job ignores SIGINT, which several of these tests need.
    options = {"timeout": 1200, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    command = [python, "-m", "test", "-v", suite]
    plain = run_plain(tmp_path, command, **options)

    outcome = running.profile(
        build, tmp_path, command, running.PUNISHING, home=home, status=None, **options
    )

    assert failures_of(outcome) <= failures_of(plain)
    assert_samples_taken(outcome, running.PUNISHING)
