"""The allocator hooks change nothing for the host, whichever allocator it uses and however."""

import ctypes.util

import pytest

from safety import (
    PROGRAMS, assert_sampled, compile_program, each_home, run_case, run_unchanged,
)
from support import running

pytestmark = each_home

EXACT = {"cpu.rate": 1000, "heap.interval": 1}
NATIVE_CALLS = {
    "jemalloc": ("mallocx", "rallocx", "sdallocx"),
    "tcmalloc_minimal": ("tc_malloc", "tc_realloc", "tc_free_sized"),
    "mimalloc": ("mi_malloc", "mi_realloc", "mi_free"),
}
each_allocator = pytest.mark.parametrize("allocator", NATIVE_CALLS)


def library(name):
    return ctypes.util.find_library(name) or pytest.skip(f"lib{name} is not installed")


@pytest.fixture
def heap(build, tmp_path, home):
    return lambda *case, **options: run_case(
        build, tmp_path, home, "safety_heap", *case, settings=EXACT, **options
    )


def test_blocks_from_before_any_constructor_stay_usable(heap):
    heap("allocated_before_all_constructors")


@each_allocator
def test_blocks_and_failures_come_from_the_hosts_allocator(heap, allocator):
    heap("asks_about_its_blocks", preload=[library(allocator)])


@each_allocator
def test_an_allocator_that_comes_first_is_left_alone_and_named(build, tmp_path, home, allocator):
    command = [running.host(build, "safety_heap"), "asks_about_its_blocks"]
    home = "preload" if home == "run" else home
    _, environment = running.invocation(build, home, command, {})
    order = {"LD_PRELOAD": f"{library(allocator)}:{environment['LD_PRELOAD']}"}

    outcome = running.profile(build, tmp_path, command, EXACT, home=home, env=order)

    assert outcome.total("cpu", "work") > 0 == outcome.total("alloc_space")
    assert "no heap profile" in outcome.stderr


def compile_native_calls(folder, allocator, *flags):
    names = zip(("ALLOCATE", "RESIZE", "RELEASE"), NATIVE_CALLS[allocator], strict=True)
    macros = [f"-D{macro}={name}" for macro, name in names]
    return compile_program(folder, "gcc", "native_calls.c", *macros, *flags,
                           f"-l:{library(allocator)}")


def assert_exercise_counted(outcome):
    assert outcome.total("alloc_space", "exercise") == 31000
    assert outcome.total("inuse_space", "exercise") == 16000


@pytest.mark.parametrize("allocator, flags", [
    ("jemalloc", ["-Wl,-z,lazy"]),
    ("jemalloc", ["-no-pie", "-fno-pic"]),
    ("tcmalloc_minimal", ["-Wl,-z,relro,-z,now"]),
    ("mimalloc", ["-fno-plt"]),
])
def test_an_allocators_own_calls_are_counted(build, tmp_path, home, allocator, flags):
    program = compile_native_calls(tmp_path, allocator, "-DMAIN", *flags)
    assert_exercise_counted(run_unchanged(build, tmp_path, home, [program], EXACT))


def test_an_allocators_own_calls_are_counted_in_a_plugin(heap, tmp_path):
    plugin = compile_native_calls(tmp_path, "jemalloc", "-shared", "-fPIC")
    assert_exercise_counted(heap("calls_a_plugin", plugin, preload=[library("jemalloc")]))


def test_no_allocators_name_appears_for_a_host_that_has_none(heap):
    heap("tests_weak_symbols")


def test_a_plugin_keeps_its_own_operator_new(heap, tmp_path):
    plugin = compile_program(tmp_path, "g++", "own_operators.cpp", "-shared", "-fPIC")
    assert heap("calls_a_plugin", plugin).stdout == "own 1\ndeleted\n"


@pytest.mark.parametrize("allocator", ["c", "jemalloc"])
def test_bad_alloc_passes_through_and_sampling_goes_on(build, tmp_path, home, allocator):
    outcome = run_case(build, tmp_path, home, "safety_runtime", "runs_out_of_memory",
                       settings=EXACT, preload=[library(allocator)])
    assert outcome.stdout == "handler\ncaught\n"
    assert outcome.total("alloc_space", "work") == 1 << 20


def test_an_allocator_in_the_program_is_named(build, tmp_path, home):
    program = compile_program(tmp_path, "gcc", "worker.c", PROGRAMS / "own_allocator.c")
    outcome = run_unchanged(build, tmp_path, home, [program])
    assert outcome.total("cpu", "work") > 0 == outcome.total("alloc_space")
    assert "no heap profile" in outcome.stderr


def test_reused_addresses_and_failed_resizes_leave_the_live_heap_exact(heap):
    outcome = heap("trades_blocks")
    assert outcome.total("alloc_objects", "trade_blocks") >= 3 * 2 * 30000
    assert outcome.total("inuse_space", "trade_blocks") == 8 * 48
    assert outcome.total("inuse_space", "fail_to_resize") == 12345


def test_allocations_under_the_locks_of_libc_are_sampled(heap):
    outcome = heap("allocates_under_the_locks_of_libc")
    assert outcome.total("alloc_objects", where=lambda s: "getattr_np" in " ".join(s.stack)) > 0


@pytest.mark.parametrize("interval", ["1KiB", 0])
def test_millions_of_frees_leave_memory_flat(build, tmp_path, home, interval):
    command = [running.host(build, "safety_heap"), "frees_millions"]
    settings = {"cpu.rate": 1000, "heap.interval": interval, "window": "1h"}
    outcome = running.profile(build, tmp_path, command, settings, home=home)
    # One byte for each block would be 2 MiB. The host's own heap fragments a little.
    assert outcome.printed("growth_kib") < 1536
    assert outcome.total("cpu", "frees_millions") > 0
    if interval:
        assert_sampled(outcome)
    else:
        assert outcome.total("alloc_space") == 0
