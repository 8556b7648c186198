"""Talks to the `symbolize` program, which is the product's symbolizer and nothing else."""

import subprocess
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from symbols import elf

PROGRAM = Path("bench/symbols/symbolize")


class Frame(NamedTuple):
    name: str
    system_name: str
    file: str
    line: int
    start_line: int


def parse_frame(line: str) -> Frame:
    name, system_name, file, number, start_line = line.split("\t")
    return Frame(name, system_name, file, int(number), int(start_line))


class Symbolizer:
    def __init__(self, build: Path, *flags: str, **options: Any) -> None:
        self._log = tempfile.TemporaryFile("a+", errors="replace")
        self.process = subprocess.Popen(
            [build / PROGRAM, *flags], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            stderr=self._log, **options,
        )

    def __enter__(self) -> Symbolizer:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate()
        with self._log:
            assert self.process.returncode == 0, self.log()

    def ask_all(self, commands: list[str]) -> list[list[str]]:
        assert self.process.stdin and self.process.stdout
        replies = []
        for first in range(0, len(commands), 128):  # Few enough to fit in the pipe.
            batch = commands[first:first + 128]
            self.process.stdin.write("".join(f"{command}\n" for command in batch).encode())
            self.process.stdin.flush()
            replies += [self._read_reply() for _ in batch]
        return replies

    def _read_reply(self) -> list[str]:
        assert self.process.stdout
        lines = []
        while (line := self.process.stdout.readline()) != b"\n":
            assert line, f"the symbolizer ended with {self.process.wait()}: {self.log()}"
            lines.append(line[:-1].decode(errors="replace"))
        return lines

    def ask(self, command: str) -> list[str]:
        return self.ask_all([command])[0]

    def open(self, path: Path | str, mode: str = "trusted", build_id: str | None = None) -> None:
        digits = elf.build_id(Path(path)) if build_id is None else build_id
        self.ask(f"open {mode} {digits or '-'} {path}")

    def resolve_all(self, addresses: list[int]) -> list[list[Frame]]:
        replies = self.ask_all([hex(address) for address in addresses])
        return [[parse_frame(line) for line in reply] for reply in replies]

    def resolve(self, address: int) -> list[Frame]:
        return self.resolve_all([address])[0]

    def name(self, address: int) -> str:
        """Of the function that physically holds the address."""
        return self.resolve(address)[-1].name

    def has_lines(self) -> bool:
        return self.ask("describe") == ["lines"]

    def usage(self, field: str) -> int:
        """CpuNs, or a field of /proc/self/status (where sizes are in KiB)."""
        fields = dict(line.split(":", 1) for line in self.ask("usage"))
        return int(fields[field].split()[0])

    def log(self) -> str:
        self._log.seek(0)
        return self._log.read()
