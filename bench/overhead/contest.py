"""Runs rival commands interleaved, and prints medians, spreads and ratios."""

import functools
import operator
import os
import random
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

Figures = dict[str, float]


@dataclass(frozen=True)
class Rival:
    """A way to run a program: words before its own, and variables."""

    prefix: Sequence[str | Path] = ()
    environment: Mapping[str, str | Path] = field(default_factory=dict)
    suffix: Sequence[str] = ()

    def with_peak_memory(self) -> Rival:
        """Also reports "largest_kib". A direct child's peak would begin at this process's size."""
        variables = [f"{name}={value}" for name, value in self.environment.items()]
        timer = ["/usr/bin/time", "--format=largest_kib %M", "env", *variables]
        return Rival([*timer, *self.prefix], {}, self.suffix)

    def run(self, command: Sequence[str | Path]) -> Figures:
        """The program's "NAME NUMBER" lines, and its tree's CPU and its start."""
        environment = {"PATH": os.environ["PATH"]} | {
            name: str(value) for name, value in self.environment.items()
        }
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
            began_us = time.monotonic_ns() / 1e3
            process = subprocess.Popen(
                [*self.prefix, *command, *self.suffix], env=environment, cwd=folder,
                stdin=subprocess.DEVNULL, stdout=output, stderr=output,
            )
            _, process.returncode, usage = os.wait4(process.pid, 0)
            output.seek(0)
            lines = output.read().splitlines()
        if process.returncode:
            raise RuntimeError(f"{process.args} failed:\n" + "\n".join(lines))
        figures = {"tree_ns": (usage.ru_utime + usage.ru_stime) * 1e9, "began_us": began_us}
        for words in map(str.split, lines):
            if len(words) == 2 and words[0].endswith(("_ns", "_us", "_kib")):
                figures[words[0]] = float(words[1])
        return figures


@dataclass(frozen=True)
class Series:
    """One value for each round."""

    values: Sequence[float]

    def __sub__(self, other: Series) -> Series:
        return Series(list(map(operator.sub, self.values, other.values, strict=True)))

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    @property
    def spread(self) -> float:
        """Half the distance between the quartiles."""
        low, _, high = statistics.quantiles(self.values, n=4)
        return (high - low) / 2

    def __str__(self) -> str:
        digits = 2 if abs(self.median) < 10 else 1 if abs(self.median) < 100 else 0
        return f"{self.median:.{digits}f} ± {self.spread:.{digits}f}"


@functools.cache
def go_pprof() -> str:
    """The program behind `go tool pprof`. Go builds it on first use, which is not pprof's cost."""
    return subprocess.check_output(["go", "tool", "-n", "pprof"], text=True).strip()


def keep_to_one_core() -> None:
    """Applies to the calling thread and the processes that it starts."""
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def contest(
    rivals: Mapping[str, Rival], command: Sequence[str | Path], rounds: int,
    measure: Callable[[Figures], float], together: bool = False,
) -> dict[str, Series]:
    """Each round runs every rival once, in a fresh order.

    With `together` they run at once on one core, in turns of a few milliseconds, so that a change
    in a shared machine's speed falls on all that are still running. That suits the CPU time of
    one busy thread.
    """
    values: dict[str, list[float]] = {name: [] for name in rivals}
    order = random.Random(1)
    runners = (
        ThreadPoolExecutor(len(rivals), initializer=keep_to_one_core) if together
        else ThreadPoolExecutor(1)
    )
    with runners:
        for _ in range(rounds):
            runs = {
                name: runners.submit(rivals[name].run, command)
                for name in order.sample(list(rivals), len(rivals))
            }
            for name, run in runs.items():
                values[name].append(measure(run.result()))
    return {name: Series(series) for name, series in values.items()}


def print_heading() -> None:
    print("| Load | profcast | Peers | Ratio | Target | |\n|---|---|---|---|---|---|")


def print_row(
    load: str, ours: object, peers: Mapping[str, object], ratio: str, target: str, is_met: bool
) -> None:
    rivals = "; ".join(f"{name} {series}" for name, series in peers.items())
    verdict = "met" if is_met else "**missed**"
    print(f"| {load} | {ours} | {rivals} | {ratio} | {target} | {verdict} |", flush=True)


def print_ratio(load: str, ours: Series, peers: Mapping[str, Series], at_most: float) -> None:
    """The ratio is to the first peer."""
    ratio = ours.median / next(iter(peers.values())).median
    print_row(load, ours, peers, f"{ratio:.2f}", f"{at_most:.2f}", ratio <= at_most)
