"""Builds the programs that the symbol tests look at."""

import shutil
from pathlib import Path

import pytest

from symbols import elf

PROGRAMS = Path(__file__).parent / "programs"


def need(*programs: str) -> None:
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def run(*command: str | Path) -> None:
    need(str(command[0]))
    elf.output_of(*command)


def build_program(output: Path, source: str | Path, command: str = "gcc -O2 -g") -> Path:
    """`source` is a file in programs/, or an absolute path. There is a build ID by default."""
    compiler, *flags = command.split()
    need(*(f"ld.{flag.split('=')[1]}" for flag in flags if flag.startswith("-fuse-ld=")))
    output.parent.mkdir(parents=True, exist_ok=True)
    run(compiler, "-Wl,--build-id", *flags, PROGRAMS / source, "-o", output)
    return output


def build_plugin(output: Path, worker: str, flags: str = "") -> Path:
    return build_program(output, "plugin.c", f"gcc -O2 -g -shared -fPIC -DWORKER={worker} {flags}")


def split(program: Path, stripped: Path, debug_file: Path) -> Path:
    """Makes a debug file, and a stripped copy that links to it."""
    for path in stripped, debug_file:
        path.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", program, debug_file)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug_file}", program, stripped)
    return stripped


def strip(program: Path, stripped: Path) -> Path:
    run("strip", program, "-o", stripped)
    return stripped


def line_of(marker: str) -> int:
    """The number of the line of workload.c that has this comment."""
    lines = (PROGRAMS / "workload.c").read_text().splitlines()
    (number,) = (index + 1 for index, line in enumerate(lines) if f"/* {marker} */" in line)
    return number
