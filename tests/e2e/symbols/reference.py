"""Compares the product's frames with llvm-symbolizer's, and with the extents of the symbols."""

import json
import os
import subprocess
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from symbols import elf
from symbols.driver import Frame


@dataclass
class Comparison:
    differences: list[str] = field(default_factory=list)
    misnamed: list[str] = field(default_factory=list)  # Named after a symbol that it is outside.
    misnamed_by_llvm: int = 0  # The same fault, inside a function.
    in_symbols: int = 0
    with_lines: int = 0
    with_inlining: int = 0


def llvm_command(path: Path) -> list[str]:
    return ["llvm-symbolizer", f"--obj={path}", "--inlines", "--no-demangle"]


def ask_llvm(path: Path, addresses: list[int]) -> list[list[dict[str, Any]]]:
    output = subprocess.run(
        [*llvm_command(path), "--output-style=JSON"],
        input="".join(f"{address:#x}\n" for address in addresses),
        capture_output=True, text=True, check=True,
    ).stdout
    return [json.loads(line)["Symbol"] for line in output.splitlines()]


def is_same_place(ours: Frame, theirs: dict[str, Any]) -> bool:
    """Line 0 is no place, whatever file comes with it."""
    return ours.line == theirs["Line"] and (
        not ours.line or os.path.normpath(ours.file) == os.path.normpath(theirs["FileName"])
    )


def compare(path: Path, addresses: list[int], answers: list[list[Frame]]) -> Comparison:
    """`path` holds the symbols and the DWARF. Names are compared as linkage names.

    Any alias counts as the same function. llvm-symbolizer names some addresses after a symbol that
    does not hold them: the one before padding, or one of gcc's LTO markers in .debug_info. There
    the symbol table is the judge of the outermost name, and the rest is compared as usual.
    """
    extents = defaultdict(list)
    for symbol in elf.functions(path):
        extents[symbol.name].append(range(symbol.start, symbol.start + max(symbol.size, 1)))

    def starts(name: str, address: int) -> set[int]:
        return {extent.start for extent in extents[name.split("@")[0]] if address in extent}

    result = Comparison()
    for address, ours, theirs in zip(addresses, answers, ask_llvm(path, addresses), strict=True):
        name, their_name = ours[-1].system_name, theirs[-1]["FunctionName"]
        is_named = "+0x" not in name
        if is_named and not starts(name, address):
            result.misnamed.append(f"{address:#x} {name}")
        if is_named:
            their_starts = starts(their_name, address)
            result.misnamed_by_llvm += not their_starts
            agrees = (
                bool(starts(name, address) & (their_starts or starts(name, address)))
                and [frame.system_name for frame in ours[:-1]]
                == [frame["FunctionName"] for frame in theirs[:-1]]
                and all(map(is_same_place, ours, theirs, strict=True))
            )
        else:
            agrees = not starts(their_name, address)
        if not agrees:
            places = [(frame["FunctionName"], frame["FileName"], frame["Line"]) for frame in theirs]
            result.differences.append(f"{address:#x}\n  {[f[1:4] for f in ours]}\n  {places}")
        result.in_symbols += is_named
        result.with_lines += ours[0].line > 0
        result.with_inlining += len(ours) > 1
    return result
