"""Measures what a request to the scrape endpoint costs the agent, at two sizes of each load."""

import contextlib
import ctypes
import http.client
import re
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import programs
from contest import Series
from support.ports import free_port

# The processes and the stacks in each: a usual load, and ten times that.
LOADS = {
    "5,000 stacks": ((1, 5000), (1, 50_000)),
    "100 processes of 50 stacks": ((100, 50), (1000, 50)),
}
# The requests for each. A CPU profile takes a second, and /metrics is too cheap to time well.
ROUTES = {
    "/debug/pprof/heap": 5, "/debug/pprof/allocs": 5, "/debug/pprof/profile?seconds=1": 3,
    "/metrics": 50,
}
START_SECONDS = 30


@dataclass(frozen=True)
class Endpoint:
    pid: int
    port: int

    def get(self, route: str) -> bytes:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        with contextlib.closing(connection):
            connection.request("GET", route)
            reply = connection.getresponse()
            body = reply.read()
        if reply.status != 200:
            raise RuntimeError(f"{route} gave {reply.status}: {body!r}")
        return body

    def await_processes(self, count: int) -> None:
        deadline = time.monotonic() + START_SECONDS
        while f"\nprofcast_processes {count}\n".encode() not in self.get("/metrics"):
            if time.monotonic() > deadline:
                raise RuntimeError(f"the agent did not come to follow {count} processes")
            time.sleep(0.05)

    def cpu_ms(self) -> float:
        """The process's clock, since /proc/PID/task forgets a connection's thread as it ends."""
        clock = ctypes.c_int()
        if ctypes.CDLL(None).clock_getcpuclockid(self.pid, ctypes.byref(clock)):
            raise RuntimeError("the agent has no CPU clock")
        return time.clock_gettime_ns(clock.value) / 1e6

    def peak_mib(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) / 1024


@contextlib.contextmanager
def serving(build: Path, program: Path, processes: int, stacks: int) -> Iterator[Endpoint]:
    """Every block is recorded, and no window ends, so that the agent does little else."""
    port = free_port()
    with (
        programs.sidecar(build, f"--listen={port}", "--window=1h") as (scene, agent),
        subprocess.Popen(
            [program, str(processes), str(stacks)], cwd=scene.folder,
            env=scene.profiled | {"PROFCAST_HEAP_INTERVAL": "1"},
            stdin=subprocess.PIPE, stdout=subprocess.PIPE,
        ) as host,
    ):
        if not host.stdout or len(host.stdout.read(processes)) != processes:
            raise RuntimeError(f"{program} failed")
        endpoint = Endpoint(agent.pid, port)
        endpoint.await_processes(processes)
        yield endpoint
        agent.kill()  # The profiles of its last window are of no interest, and take time.


def cost(endpoint: Endpoint, route: str) -> tuple[Series, str]:
    """The first request is not timed, because it reads debug data and all that the hosts did."""
    endpoint.get(route)
    times = []
    for _ in range(ROUTES[route]):
        before = endpoint.cpu_ms()
        endpoint.get(route)
        times.append(endpoint.cpu_ms() - before)
    return Series(times), f"{endpoint.peak_mib():.0f}"


def measure(build: Path, program: Path) -> None:
    """Each route gets a new agent, so that the peak is its own."""
    print("\n| Load | Route | CPU ms a request | At ten times | Peak MiB | At ten times |")
    print("|---|---|---|---|---|---|")
    for load, sizes in LOADS.items():
        for route in ROUTES:
            costs = []
            for size in sizes:
                with serving(build, program, *size) as endpoint:
                    costs.append(cost(endpoint, route))
            times, peaks = zip(*costs, strict=True)
            print(f"| {load}", f"`{route}`", *times, *peaks, sep=" | ", end=" |\n", flush=True)
