"""Which name an address gets from symbols, stubs and unwind tables, and when it gets none."""

import platform
import re
from pathlib import Path

import pytest

from symbols import elf
from symbols.driver import Symbolizer
from symbols.toolchain import build_plugin, build_program, need, strip

pytest_plugins = ["symbols.fixtures"]


def names_in(symbolizer, function):
    addresses = list(range(function.start, function.start + function.size))
    return {frames[-1].name for frames in symbolizer.resolve_all(addresses)}


@pytest.mark.parametrize("flags", ["", "-no-pie", "-fuse-ld=lld", "-fuse-ld=gold"])
def test_a_stripped_function_has_one_offset_name(symbolizer, tmp_path, flags):
    program = build_program(tmp_path / "full", "workload.c", f"gcc -O2 -rdynamic {flags}")
    symbolizer.open(strip(program, tmp_path / "bare"))
    hidden = elf.function(program, "hidden_burn")
    assert names_in(symbolizer, hidden) == {f"bare+{hidden.start:#x}"}
    assert names_in(symbolizer, elf.function(program, "checked")) == {"checked"}


def test_no_address_outside_a_symbol_gets_its_name(symbolizer, tmp_path):
    flags = "-fno-asynchronous-unwind-tables -fno-unwind-tables -fno-toplevel-reorder"
    library = build_plugin(tmp_path / "full.so", "worker", flags)
    exported = elf.function(library, "plugin_run")
    symbolizer.open(strip(library, tmp_path / "bare.so"))
    addresses = elf.code_addresses(library, 10_000) + [0, 2**40, 2**64 - 1]
    for address, (frame,) in zip(addresses, symbolizer.resolve_all(addresses), strict=True):
        is_inside = exported.start <= address < exported.start + exported.size
        assert frame.name == "plugin_run" if is_inside else frame.name.startswith("bare.so+0x")


def test_parts_and_copies_read_as_their_function(symbolizer, tmp_path):
    flags = "-freorder-blocks-and-partition"
    program = build_program(tmp_path / "workload", "workload.c", f"gcc -O2 {flags}")
    symbolizer.open(program)
    parts = [f for f in elf.functions(program) if re.match(r"(checked|scaled)\.", f.name)]
    assert {part.name.split(".")[0] for part in parts} == {"checked", "scaled"}
    for part in parts:
        (frame,) = symbolizer.resolve(part.start)
        assert (frame.name, frame.system_name) == (part.name.split(".")[0], part.name)


def test_aliases_and_their_parts_read_as_the_public_name(symbolizer, tmp_path):
    source = tmp_path / "aliases.c"
    source.write_text("""
        int __impl_fetch(int key) { return key * 7; }
        static int f(int) __attribute__((alias("__impl_fetch"), used));
        int fetch64(int) __attribute__((weak, alias("__impl_fetch")));
        int fetch(int) __attribute__((weak, alias("__impl_fetch")));
        __attribute__((used)) static int part(int key) __asm__("__impl_fetch.cold");
        static int part(int key) { return key - 1; }
    """)
    library = build_program(tmp_path / "aliases.so", source, "gcc -g -shared -fPIC")
    symbolizer.open(library)
    assert names_in(symbolizer, elf.function(library, "__impl_fetch")) == {"fetch"}
    assert names_in(symbolizer, elf.function(library, "__impl_fetch.cold")) == {"fetch"}


def assert_stubs_are_named(symbolizer, program, disassembler, expected, offsets=(5,)):
    need(disassembler)
    listing = elf.output_of(disassembler, "-d", program)
    stubs = {name: int(at, 16) for at, name in re.findall(r"^(\w+) <(\w+@plt)>:", listing, re.M)}
    assert expected <= set(stubs)
    symbolizer.open(program)
    for offset in offsets:
        assert {name: symbolizer.name(start + offset) for name, start in stubs.items()} == {
            name: name for name in stubs
        }


@pytest.mark.parametrize("flags", [
    "", "-no-pie", "-Wl,-z,now", "-fuse-ld=gold", "-fuse-ld=lld", "-fcf-protection -Wl,-z,ibtplt",
])
def test_plt_stubs_have_the_names_that_objdump_gives(symbolizer, tmp_path, flags):
    if "ibtplt" in flags and platform.machine() != "x86_64":
        pytest.skip("these stubs exist only on x86-64")
    program = build_program(tmp_path / "workload", "workload.c", f"gcc -O2 -s {flags}")
    assert_stubs_are_named(symbolizer, program, "objdump", {"clock@plt", "abort@plt"})


AARCH64_CLANG = "clang --target=aarch64-linux-gnu -fuse-ld=lld -nostdlib"


@pytest.mark.parametrize("flags, stub_size", [
    ("-shared -fPIC", 16),
    ("-shared -fPIC -mbranch-protection=standard -Wl,-z,pac-plt", 20),
])
def test_aarch64_plt_stubs_have_names(symbolizer, tmp_path, flags, stub_size):
    source = tmp_path / "calls.c"
    source.write_text("int one(void), two(void); int both(void) { return one() + two(); }")
    library = build_program(tmp_path / "calls.so", source, f"{AARCH64_CLANG} {flags}")
    assert_stubs_are_named(
        symbolizer, library, "llvm-objdump", {"one@plt", "two@plt"}, range(0, stub_size, 4)
    )


def test_aarch64_plt_stubs_begin_at_their_landing_pad(symbolizer, tmp_path):
    need("aarch64-linux-gnu-gcc")
    program = build_program(
        tmp_path / "workload", "workload.c", "aarch64-linux-gnu-gcc -O2 -no-pie -Wl,-z,force-bti"
    )
    assert_stubs_are_named(
        symbolizer, program, "aarch64-linux-gnu-objdump", {"clock@plt"}, range(0, 20, 4)
    )


def test_aarch64_mapping_symbols_name_nothing(symbolizer, tmp_path):
    source = tmp_path / "pool.s"
    source.write_text("""
        .type pooled, %function
        pooled: ldr x0, 1f; b 2f; 1: .quad 7; 2: ret
        .size pooled, . - pooled
        .word 0; nop
    """)
    library = build_program(tmp_path / "pool.so", source, f"{AARCH64_CLANG} -shared")
    pooled = elf.function(library, "pooled")
    symbolizer.open(library)
    assert names_in(symbolizer, pooled) == {"pooled"}
    for address in pooled.start + pooled.size, pooled.start + pooled.size + 4:
        assert symbolizer.name(address) == f"pool.so+{address:#x}"


@pytest.fixture
def vdso(tmp_path):
    found = re.search(r"^(\w+)-(\w+) .*\[vdso\]$", Path("/proc/self/maps").read_text(), re.M)
    if not found:
        pytest.skip("this kernel has no vDSO")
    start, end = int(found[1], 16), int(found[2], 16)
    with open("/proc/self/mem", "rb", buffering=0) as memory:
        memory.seek(start)
        (tmp_path / "vdso").write_bytes(memory.read(end - start))
    return tmp_path / "vdso"


def test_the_vdso_is_named_only_for_the_same_build(symbolizer, vdso):
    function = next(f for f in elf.functions(vdso) if f.name.endswith("clock_getres"))
    symbolizer.open("[vdso]", "absent", elf.build_id(vdso))
    assert symbolizer.name(function.start).endswith("clock_getres")
    symbolizer.open("[vdso]", "absent", "ab" * 20)
    assert symbolizer.name(function.start) == f"[vdso]+{function.start:#x}"


def test_a_vdso_export_that_only_jumps_names_its_target(build, tmp_path):
    if platform.machine() != "x86_64":
        pytest.skip("only x86-64 jumps are followed")
    source = tmp_path / "vdso.c"
    source.write_text("""
        static __attribute__((noipa)) int body(int *clock) { return *clock * 3; }
        int clock_gettime(int *clock) { return body(clock); }
    """)
    library = build_program(tmp_path / "full", source, "gcc -O2 -shared -fPIC -fcf-protection")
    strip(library, tmp_path / "[vdso]")
    with Symbolizer(build, cwd=tmp_path) as symbolizer:
        symbolizer.open("[vdso]", "untrusted", elf.build_id(library))
        assert names_in(symbolizer, elf.function(library, "body")) == {"clock_gettime"}
