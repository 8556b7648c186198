"""Runs real programs under a sidecar at default settings, and counts what they make it do."""

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from contest import go_pprof
from support.ports import free_port

FIRST_WINDOW_SECONDS = 18
STEADY_SECONDS = 45  # Three whole windows. The part of one that ends a run is dear for its length.
SECONDS = FIRST_WINDOW_SECONDS + STEADY_SECONDS + 1
NOBODY: dict[str, Any] = {} if os.geteuid() else {"user": 65534, "group": 65534}
QUIET: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
SQL = """
create table t(a, b);
with recursive c(x) as (select 1 union all select x + 1 from c where x < 2000000)
    insert into t select x, hex(randomblob(16)) from c;
create index i on t(b);
"""
CPP = """
#include <bits/stdc++.h>
int main() { std::map<std::string, std::regex> m{{"a", std::regex("a+")}}; return !m.size(); }
"""


@dataclass
class Scene:
    folder: Path
    profiled: dict[str, str]  # The environment of a program to be profiled.
    port: str

    @contextlib.contextmanager
    def server(self, *command: str | Path, **options: Any) -> Iterator[None]:
        with subprocess.Popen(
            command, env=self.profiled, cwd=self.folder, **QUIET, **options
        ) as process:
            try:
                time.sleep(2)
                yield
            finally:
                process.terminate()

    def call(self, *command: str | Path, **options: Any) -> None:
        subprocess.run(command, cwd=self.folder, check=True, text=True, **QUIET, **options)

    def repeat(self, *command: str | Path, **options: Any) -> None:
        end = time.monotonic() + SECONDS
        while time.monotonic() < end:
            self.call(*command, **options)


def redis(scene: Scene) -> None:
    with scene.server("redis-server", "--bind", "127.0.0.1", "--port", scene.port, "--save", ""):
        scene.repeat("redis-benchmark", "-p", scene.port, "-t", "set,get", "-r", "1000000")


def nginx(scene: Scene) -> None:
    (scene.folder / "index.html").write_text("text " * 200)
    folders = "".join(
        f"{kind}_temp_path .;" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    (scene.folder / "nginx.conf").write_text(
        f"daemon off; pid nginx.pid; events {{}} http {{ access_log off; {folders} "
        f"server {{ listen 127.0.0.1:{scene.port}; root {scene.folder}; }} }}"
    )
    with scene.server("/usr/sbin/nginx", "-p", scene.folder, "-c", "nginx.conf", "-e", "stderr"):
        scene.call("wrk", "-t1", "-c16", f"-d{SECONDS}", f"http://127.0.0.1:{scene.port}/")


def postgresql(scene: Scene) -> None:
    tools = sorted(Path("/usr/lib/postgresql").glob("*/bin"))[-1]
    address = ["-h", "127.0.0.1", "-p", scene.port]
    scene.call(tools / "initdb", "--no-sync", "--auth=trust", "--username=bench", "data", **NOBODY)
    with scene.server(tools / "postgres", "-D", "data", "-F", "-k", "", *address, **NOBODY):
        scene.call(tools / "pgbench", *address, "-U", "bench", "-i", "-s4", "postgres")
        scene.call(tools / "pgbench", *address, "-U", "bench", "-c4", f"-T{SECONDS}", "postgres")


def sqlite3(scene: Scene) -> None:
    scene.repeat("sqlite3", ":memory:", input=SQL, env=scene.profiled)


def gxx(scene: Scene) -> None:
    scene.repeat("g++", "-O2", "-xc++", "-c", "-", input=CPP, env=scene.profiled)


def idle(scene: Scene) -> None:
    scene.call("sleep", str(SECONDS), env=scene.profiled)


@dataclass(frozen=True)
class Counts:
    wall_ns: float
    first_window_ns: float  # The engine's CPU until then, mostly for reading debug data once.
    engine_ns: float  # Its CPU in the next windows, scaled up to the whole run.
    host_ns: float
    allocations: float
    cpu_samples: float
    heap_samples: float


def total(folder: Path, kind: str, *flags: str) -> float:
    files = list(folder.glob(f"*.{kind}.*"))
    if not files:
        return 0
    text = subprocess.check_output(
        [go_pprof(), "-top", "-symbolize=none", *flags, *files], text=True
    )
    return float(re.findall(r"of ([0-9.e+]+)\w* total", text)[0])


def cpu_after(seconds: float, pid: int) -> float:
    time.sleep(seconds)
    threads = Path(f"/proc/{pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads)


@contextlib.contextmanager
def sidecar(build: Path, *flags: str) -> Iterator[tuple[Scene, subprocess.Popen[bytes]]]:
    """An agent that works in a new scene's folder and writes files to its "out"."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        settings = {
            "PATH": os.environ["PATH"], "PROFCAST_AGENT_SOCKET": f"{folder}/socket",
            "PROFCAST_SERVICE": "bench",
        }
        library = shutil.copy(build / "libprofcast.so", folder)
        with subprocess.Popen(
            [build / "profcast", "agent", "--output-dir=out", *flags], env=settings, cwd=folder,
            umask=0, stderr=subprocess.PIPE,
        ) as agent:
            try:
                assert agent.stderr and agent.stderr.readline()
                yield Scene(folder, settings | {"LD_PRELOAD": library}, str(free_port())), agent
            finally:
                agent.terminate()


def count(build: Path, program: Callable[[Scene], None]) -> Counts:
    with sidecar(build) as (scene, agent):
        began_ns = time.monotonic_ns()
        pool = ThreadPoolExecutor()
        readings = [
            pool.submit(cpu_after, seconds, agent.pid)
            for seconds in (FIRST_WINDOW_SECONDS, FIRST_WINDOW_SECONDS + STEADY_SECONDS)
        ]
        program(scene)
        wall_ns = time.monotonic_ns() - began_ns
        first_window_ns, steady_end_ns = (reading.result() for reading in readings)
        agent.terminate()
        agent.wait()
        out = scene.folder / "out"
        return Counts(
            wall_ns, first_window_ns,
            (steady_end_ns - first_window_ns) * wall_ns / STEADY_SECONDS / 1e9,
            total(out, "cpu", "-unit=ns"),
            total(out, "alloc", "-sample_index=alloc_objects"),
            total(out, "cpu", "-sample_index=samples"),
            total(out, "alloc", "-unit=B") / (512 << 10),  # At most: a large block is one sample.
        )
