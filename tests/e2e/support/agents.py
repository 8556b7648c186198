"""A stage for process trees and their agents, which sees every orphan and leaves none behind."""

import contextlib
import ctypes
import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from support import profiles, running
from support.driver import PATIENCE_SECONDS, wait_until

MIB = 1 << 20
MS = 1_000_000
NOBODY = 65534
EXACT_HEAP = {"heap.interval": 1}
SHORT_WINDOWS = {"window": "200ms"}
# For Popen. The kernel exempts root from permissions and from some limits.
UNPRIVILEGED: dict[str, Any] = (
    {} if os.geteuid() else {"user": NOBODY, "group": NOBODY, "extra_groups": []}
)

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def program(name: str) -> str:
    """The path of a system program. Skips the test if it is missing."""
    found = shutil.which(name, path="/usr/bin:/usr/sbin:/bin:/sbin")
    return found or pytest.skip(f"{name} is not installed")


def unshare(*flags: str) -> list[str]:
    """The start of a command that has a user namespace too. Skips the test where that is barred."""
    command = [program("unshare"), "--map-root-user", "--fork", *flags]
    if subprocess.run([*command, "true"], check=False, **UNPRIVILEGED).returncode:
        pytest.skip("namespaces are not available")
    return command


def children_of(pid: int) -> list[int]:
    found: list[int] = []
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            found += map(int, (task / "children").read_text().split())
    return found


def descendants_of(pid: int) -> list[int]:
    return [each for child in children_of(pid) for each in (child, *descendants_of(child))]


def status_of(pid: int, field: str) -> str:
    """The first word of a line of /proc/PID/status, or "" for a process that is gone."""
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for line in Path(f"/proc/{pid}/status").read_text().splitlines():
            if line.startswith(field + ":"):
                return line.split()[1]
    return ""


def has_ended(pid: int) -> bool:
    """The first thread is a zombie before the others have let go of the descriptors."""
    return status_of(pid, "State") in ("", "Z", "X") and status_of(pid, "Threads") in ("", "0", "1")


def wait_for_state(pid: int, state: str) -> None:
    """Of every thread: "S" is asleep and "T" is stopped."""
    tasks = Path(f"/proc/{pid}/task")
    wait_until(lambda: {status_of(int(task.name), "State") for task in tasks.iterdir()} == {state})


def stop(pid: int) -> None:
    os.kill(pid, signal.SIGSTOP)
    wait_for_state(pid, "T")


def assert_close(measured: float, true: float, tolerance: float = 0.05) -> None:
    print(f"measured {measured:.0f}, true {true:.0f}: {measured / true - 1:+.2%}")
    assert measured == pytest.approx(true, rel=tolerance)


def assert_sampled(measured_ns: float, true_ns: float, threads: int = 1) -> None:
    """For CPU time that rests on samples, where no clock need have corrected it. `true_ns` is what
    the "burned" step prints, since a virtual machine's stall can count as CPU time.

    A thread's samples lead its clock by at most a period and the first sample's tick, and a clock's
    correction can add the steps around them. They lag by a period and the ticks that missed it. A
    crowded core's tick misses with a chance of at most a half, so 17 in a row have 1 in 130,000.
    """
    period_ns, tick_ns, other_steps_ns = 10 * MS, 4 * MS, 6 * MS
    print(f"measured {measured_ns:.0f}, true {true_ns:.0f}")
    error_ns = (measured_ns - true_ns) / threads
    assert -period_ns - 17 * tick_ns <= error_ns <= period_ns + tick_ns + other_steps_ns


class Process(subprocess.Popen[bytes]):
    """Has a session of its own, pipes for stdin and stdout, and a file for stderr."""

    def __init__(self, arguments: running.Command, log: Path, **options: Any) -> None:
        self.log = log
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with log.open("ab") as stderr:
            super().__init__(
                arguments, stderr=stderr, bufsize=0, start_new_session=True, **(pipes | options)
            )

    def said(self) -> str:
        return self.log.read_text(errors="replace")

    def line(self) -> str:
        assert self.stdout and select.select([self.stdout], [], [], PATIENCE_SECONDS)[0]
        return self.stdout.readline().decode().strip()

    def number(self, name: str) -> int:
        """From the next line, which must be "NAME N"."""
        line = self.line()
        assert line.startswith(name + " "), (line, self.said())
        return int(line.split()[1])

    def go_on(self) -> None:
        """Ends one "hear" or "spin" step."""
        assert self.stdin
        self.stdin.write(b"\n")

    def finish(self, status: int = 0) -> None:
        """Ends all such steps and checks the exit status."""
        assert self.stdin
        self.stdin.close()
        assert self.wait(PATIENCE_SECONDS) == status, self.said()


class Stage:
    """A folder that every user can reach, with a copy of the product, and what was started there.

    The test's process adopts the orphans, so it knows each process as a descendant of its own.
    """

    def __init__(self, build: Path, folder: Path) -> None:
        self.folder = folder
        self.build = folder / "build"
        self.socket = folder / "agent.sock"
        self.outcome = running.Outcome(folder / "out")
        self._original_build = build
        self._processes: list[Process] = []
        self._strangers = set(children_of(os.getpid()))
        folder.chmod(0o777)
        (self.build / "tests/hosts").mkdir(parents=True)
        for name in ("profcast", "libprofcast.so"):
            shutil.copy(build / name, self.build)

    def host(self, name: str) -> Path:
        copy = running.host(self.build, name)
        if not copy.exists():
            shutil.copy(running.host(self._original_build, name), copy)
        return copy

    def steps(self, text: str) -> list[str | Path]:
        """The command for these steps of tests/hosts/agent_steps.c."""
        return [self.host("agent_steps"), *text.split()]

    def spawn(self, arguments: running.Command, **options: Any) -> Process:
        log = self.folder / f"stderr-{len(self._processes)}"
        self._processes.append(Process(arguments, log, cwd=self.folder, **options))
        return self._processes[-1]

    def start(
        self, command: running.Command, settings: running.Settings | None = None, *,
        home: str = "run", prefix: running.Command = (), preload: running.Command = (),
        **options: Any,
    ) -> Process:
        """`prefix` is a command that runs the rest, and is not profiled itself."""
        arguments, environment = running.invocation(
            self.build, home, command, {"output.dir": self.outcome.folder, **(settings or {})},
            preload,
        )
        if prefix:
            arguments = ["env", "LD_PRELOAD=" + environment.pop("LD_PRELOAD", ""), *arguments]
        return self.spawn([*prefix, *arguments], env=environment, **options)

    def run(self, *arguments: Any, status: int = 0, **options: Any) -> running.Outcome:
        """Like start(), but returns when the whole tree and its agent have ended."""
        process = self.start(*arguments, **options)
        stdout, _ = process.communicate(timeout=PATIENCE_SECONDS)
        assert process.returncode == status, process.said()
        self.wait_for_all()
        return running.Outcome(self.outcome.folder, status, stdout.decode(), process.said())

    def sidecar(self, settings: running.Settings | None = None, **options: Any) -> Process:
        process = self.start(
            [self.build / "profcast", "agent"], {"agent.socket": self.socket, **(settings or {})},
            home="linked", **options,
        )
        wait_until(lambda: "listening on" in process.said() or process.poll() is not None)
        assert process.poll() is None, process.said()
        return process

    def client(
        self, command: running.Command, settings: running.Settings | None = None, **options: Any
    ) -> Process:
        """A program that registers with the sidecar."""
        settings = {"agent.socket": self.socket, "output.dir": "", **(settings or {})}
        return self.start(command, settings, home="preload", **options)

    def alive(self) -> list[int]:
        roots = set(children_of(os.getpid())) - self._strangers
        found = [each for root in roots for each in (root, *descendants_of(root))]
        return [pid for pid in found if not has_ended(pid)]

    def agents(self) -> list[int]:
        """The processes that run an engine, and so have threads."""
        return [
            pid for pid in self.alive()
            if status_of(pid, "Name") == "profcast" and status_of(pid, "Threads") not in ("", "1")
        ]

    def wait_for_all(self) -> None:
        # Twice, because an orphan can move between the lists while they are read.
        wait_until(lambda: not self.alive() and not self.alive())

    def next_heap(self) -> profiles.Profile:
        """A heap profile that was taken after this call. That is the second with a later time,
        because a profile gets its time when it has been read."""
        return self._heap_after(self._heap_after(time.time_ns()).time_ns)

    def _heap_after(self, time_ns: int) -> profiles.Profile:
        def newer() -> list[profiles.Profile]:
            newest = profiles.files_of_kind(self.outcome.folder, "heap")[-1:]
            return [profile for profile in map(profiles.load, newest) if profile.time_ns > time_ns]

        wait_until(newer)
        return newer()[0]

    def clear(self) -> None:
        while alive := self.alive():
            for pid in alive:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        for process in self._processes:
            with process:
                pass
        for pid in set(children_of(os.getpid())) - self._strangers:
            os.waitid(os.P_PID, pid, os.WEXITED | 0x40000000)  # __WALL


def end(sidecar: Process) -> None:
    """Has a sidecar export what is left."""
    sidecar.terminate()
    sidecar.finish()


def _adopt_orphans(adopts: bool) -> None:
    pr_set_child_subreaper = 36
    assert not ctypes.CDLL(None).prctl(pr_set_child_subreaper, ctypes.c_ulong(adopts), 0, 0, 0)


@pytest.fixture(name="stage")
def stage_fixture(build: Path) -> Iterator[Stage]:
    with tempfile.TemporaryDirectory(prefix="profcast-") as folder:
        stage = Stage(build, Path(folder))
        _adopt_orphans(True)
        try:
            yield stage
        finally:
            stage.clear()
            _adopt_orphans(False)
