"""Reads pprof profiles with Google's protobuf library, which shares no code with the product."""

import functools
import gzip
import importlib.util
import os
import shutil
import subprocess
import tempfile
from compression import zstd
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from support import ROOT


@dataclass(frozen=True)
class Mapping:
    filename: str
    build_id: str
    memory_start: int
    memory_limit: int
    file_offset: int
    has_functions: bool
    has_filenames: bool
    has_line_numbers: bool
    has_inline_frames: bool


@dataclass(frozen=True)
class Frame:
    name: str
    system_name: str
    filename: str
    line: int
    address: int
    mapping: Mapping | None


@dataclass
class Sample:
    frames: list[Frame]  # The leaf first, with inlined functions expanded.
    values: dict[str, int]
    labels: dict[str, str | int]

    @functools.cached_property
    def stack(self) -> list[str]:
        """The names of the frames."""
        return [frame.name for frame in self.frames]


@dataclass
class Profile:
    sample_types: list[tuple[str, str]]  # Each is (type, unit).
    default_sample_type: str
    period_type: tuple[str, str]
    period: int
    time_ns: int
    duration_ns: int
    comments: list[str]
    mappings: list[Mapping]
    samples: list[Sample]

    def total(self, sample_type: str, under: str | None = None) -> int:
        """The sum of one sample type, over all samples or those with `under` in their stack."""
        if sample_type not in dict(self.sample_types):
            raise KeyError(f"{sample_type} is not among {self.sample_types}")
        return sum(
            sample.values[sample_type]
            for sample in self.samples
            if under is None or under in sample.stack
        )


@functools.cache
def compile_proto(relative_path: str) -> ModuleType:
    """The Python module for one of the project's .proto files, such as "pprof/profile.proto"."""
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(
            ["/usr/bin/protoc", f"-I{ROOT}", f"--python_out={folder}", ROOT / relative_path],
            check=True,
        )
        (source,) = Path(folder).rglob("*_pb2.py")
        spec = importlib.util.spec_from_file_location(source.stem, source)
        assert spec and spec.loader
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module


def decompress(data: bytes) -> bytes:
    """Bare protobuf, from gzip, zstd or bare protobuf."""
    if data.startswith(b"\x1f\x8b"):
        return gzip.decompress(data)
    if data.startswith(b"\x28\xb5\x2f\xfd"):
        return zstd.decompress(data)
    return data


def _by_id(rows: Any) -> dict[int, Any]:
    table = {row.id: row for row in rows}
    assert 0 not in table and len(table) == len(rows), "an id is 0 or is used twice"
    return table


def _read_mapping(row: Any, text: list[str]) -> Mapping:
    return Mapping(
        text[row.filename], text[row.build_id], row.memory_start, row.memory_limit,
        row.file_offset, row.has_functions, row.has_filenames, row.has_line_numbers,
        row.has_inline_frames,
    )


def _read_frames(
    location: Any, mappings: dict[int, Mapping], functions: dict[int, Any], text: list[str]
) -> list[Frame]:
    mapping = mappings[location.mapping_id] if location.mapping_id else None
    frames = []
    for line in location.line:
        function = functions[line.function_id]
        names = text[function.name], text[function.system_name], text[function.filename]
        frames.append(Frame(*names, line.line, location.address, mapping))
    return frames or [Frame(hex(location.address), "", "", 0, location.address, mapping)]


def load(source: bytes | str | Path) -> Profile:
    """Reads a file or its bytes. Raises for an id, index or count that is out of place."""
    data = source if isinstance(source, bytes) else Path(source).read_bytes()
    wire = compile_proto("pprof/profile.proto").Profile.FromString(decompress(data))
    text = list(wire.string_table)
    assert text[:1] == [""], "the string table must start with an empty string"

    mappings = {key: _read_mapping(row, text) for key, row in _by_id(wire.mapping).items()}
    functions = _by_id(wire.function)
    frames = {
        key: _read_frames(row, mappings, functions, text)
        for key, row in _by_id(wire.location).items()
    }
    sample_types = [(text[row.type], text[row.unit]) for row in wire.sample_type]
    samples = [
        Sample(
            frames=[frame for key in row.location_id for frame in frames[key]],
            values={name: value for (name, _), value in zip(sample_types, row.value, strict=True)},
            labels={text[label.key]: text[label.str] or label.num for label in row.label},
        )
        for row in wire.sample
    ]
    return Profile(
        sample_types=sample_types,
        default_sample_type=text[wire.default_sample_type],
        period_type=(text[wire.period_type.type], text[wire.period_type.unit]),
        period=wire.period,
        time_ns=wire.time_nanos,
        duration_ns=wire.duration_nanos,
        comments=[text[index] for index in wire.comment],
        mappings=list(mappings.values()),
        samples=samples,
    )


def files_of_kind(folder: str | Path, kind: str) -> list[Path]:
    """The files named SERVICE.KIND.UTC-TIME.UNIQUE.pb.gz (or .zst), by service and then time."""
    # Counted from the end, because the name of a service can hold dots.
    return sorted(
        path
        for path in Path(folder).glob("*.pb.*")
        if path.suffix in (".gz", ".zst") and path.name.split(".")[-5:-4] == [kind]
    )


def load_kind(folder: str | Path, kind: str) -> list[Profile]:
    """One profile for each of files_of_kind()."""
    return [load(path) for path in files_of_kind(folder, kind)]


def go_pprof(*args: str | Path) -> str:
    """Runs the real `go tool pprof` and gives its output. Skips the test if Go is missing."""
    go = shutil.which("go")
    if not go:
        pytest.skip("go is not installed")
    with tempfile.TemporaryDirectory() as folder:
        result = subprocess.run(
            [go, "tool", "pprof", *args],
            env=os.environ | {"PPROF_TMPDIR": folder},
            stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300, check=False,
        )
    assert result.returncode == 0, result.stderr
    return result.stdout
