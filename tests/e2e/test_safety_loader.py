"""The profiler stays out of the way of the host's loader, unwinder and libraries."""

import ctypes.util
import re
import subprocess

import pytest

from safety import (
    PROGRAMS, assert_sampled, compile_program, each_home, run_case, run_plain, run_unchanged,
)
from support import ROOT, running
from support.running import output_of
from support.ports import free_port

HOOKS = """
    malloc calloc realloc reallocarray free free_sized free_aligned_sized memalign posix_memalign
    aligned_alloc valloc pvalloc
    sigaction __sigaction signal bsd_signal ssignal sysv_signal __sysv_signal sigset sigignore
    siginterrupt sigprocmask pthread_sigmask sighold sigrelse sigblock sigsetmask
    sigaltstack sigsuspend __xpg_sigpause ppoll __ppoll_chk pselect epoll_pwait epoll_pwait2
    sigwait sigwaitinfo sigtimedwait
    pthread_create thrd_create pthread_setname_np
    execl execle execlp execv execve execveat execvp execvpe fexecve _Fork daemon exit _exit _Exit
    wait wait3 wait4 waitpid
    capset prctl syscall unshare setns mlockall __gmon_start__ __asan_default_options
""".split()


def exports_of(library):
    return set(output_of("nm", "-D", "--defined-only", "--format=just-symbols", library).split())


def test_the_library_exports_exactly_its_api_and_hooks(build):
    header = (ROOT / "collector/include/profcast.h").read_text()
    api = re.findall(r"^\w.*\b(profcast_\w+)\(", header, re.MULTILINE)
    versioned = {f"{name}@@PROFCAST_0" for name in api}
    assert exports_of(build / "libprofcast.so") == {"PROFCAST_0", *versioned, *HOOKS}


def test_the_engine_exports_one_symbol(build):
    assert exports_of(build / "libprofcast-engine.so") == {"profcast_embedded_engine"}


def test_the_library_needs_only_libc_and_a_few_words_of_tls(build):
    listing = output_of("readelf", "--wide", "--dynamic", "--segments", build / "libprofcast.so")
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", listing))
    assert {name for name in needed if not name.startswith("ld-linux")} == {"libc.so.6"}
    (tls,) = [line.split() for line in listing.splitlines() if line.split()[:1] == ["TLS"]]
    assert int(tls[5], 16) <= 128
    assert "__tls_get_addr" not in output_of("nm", "-D", build / "libprofcast.so")


@pytest.mark.parametrize("allocator", ["c", "jemalloc"])
def test_an_allocators_own_calls_are_sought_only_if_it_has_them(build, tmp_path, allocator):
    library = ctypes.util.find_library(allocator) or pytest.skip(f"no lib{allocator}")
    command = ["env", "LD_DEBUG=symbols", "true"]
    lookups = running.profile(build, tmp_path, command, preload=[library]).stderr
    assert ("symbol=rallocx;" in lookups) == (allocator != "c")
    assert "symbol=mi_malloc;" not in lookups


@each_home
@pytest.mark.parametrize("case", ["holds_the_loader_lock", "registers_frames"])
def test_samples_need_no_lock_of_the_loader_or_the_unwinder(build, tmp_path, home, case):
    outcome = run_case(build, tmp_path, home, "safety_runtime", case,
                       settings={"cpu.rate": 1000, "heap.interval": 1})
    if case == "holds_the_loader_lock":
        assert_sampled(outcome, "work_on_thread")
    else:
        assert outcome.total("alloc_objects", "_Unwind_Find_FDE") > 0


@each_home
def test_loading_throwing_and_tracing_while_sampled(build, tmp_path, home):
    plugin = running.host(build, "lib_safety_plugin")
    outcome = run_case(build, tmp_path, home, "safety_runtime", "loads_throws_and_traces", plugin)
    assert outcome.total("alloc_space", "plugin_work") > 0


@each_home
@pytest.mark.parametrize("settings", [
    {"cpu.rate": 100, "heap.interval": "32KiB"}, running.PUNISHING,
    {"cpu.rate": 1000, "heap.interval": "32KiB", "stack.unwinder": "libunwind"},
], ids=["mild", "punishing", "libunwind"])
def test_exceptions_cancellation_and_fibers_keep_their_unwinder(build, tmp_path, home, settings):
    outcome = run_case(build, tmp_path, home, "safety_runtime", "cancels_and_switches",
                       settings=settings)
    assert "unwound" in outcome.stdout and "libgcc_s" in outcome.stdout


@each_home
def test_a_sample_is_no_cancellation_point(build, tmp_path, home):
    run_case(build, tmp_path, home, "safety_runtime", "has_a_cancellation_pending")


@each_home
@pytest.mark.parametrize("function", ["protobuf_c_message_pack", "elf_version", "yaml_parser_load"])
def test_a_hosts_own_copy_of_a_library_is_never_called(build, tmp_path, home, function):
    program = compile_program(tmp_path, "gcc", "worker.c", PROGRAMS / "own_libraries.c",
                              f"-DFUNCTION={function}", "-rdynamic")
    (tmp_path / "settings.yaml").write_text("service: own\n")
    settings = running.PUNISHING | {"config": tmp_path / "settings.yaml"}
    assert_sampled(run_unchanged(build, tmp_path, home, [program], settings))


@each_home
def test_a_plugin_is_found_through_the_callers_runpath(build, tmp_path, home):
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins/libfound.so").symlink_to(running.host(build, "lib_safety_plugin"))
    program = compile_program(
        tmp_path, "gcc", "worker.c", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/plugins"
    )
    assert_sampled(run_unchanged(build, tmp_path, home, [program, "libfound.so"]))


def test_a_constructor_that_holds_the_loader_lock_can_start_the_engine(build, tmp_path):
    command = [
        running.host(build, "linked_safety_api"), "loads_a_library_that_starts",
        running.host(build, "lib_linked_embedder"),
    ]
    settings = running.PUNISHING | {"listen": f"127.0.0.1:{free_port()}"}
    assert_sampled(running.profile(build, tmp_path, command, settings, home="linked"))


@pytest.mark.parametrize("way", ["dependency", "plugin"])
def test_a_library_can_bring_the_profiler_in_behind_libc(build, tmp_path, way):
    library = running.host(build, "lib_linked_embedder")
    flags = [f"-Wl,--no-as-needed,-rpath,{library.parent}", library] if way == "dependency" else []
    program = compile_program(tmp_path, "gcc", "worker.c", *flags)
    command = [program] if flags else [program, library]
    outcome = running.profile(build, tmp_path, command, running.PUNISHING, home="linked")
    assert outcome.total("cpu", "work") > 0
    assert "no heap profile" in outcome.stderr


def flags_to_start(build):
    return [
        "-DSTARTS", f"-I{ROOT}/collector/include", f"-L{build}", f"-Wl,-rpath,{build}", "-lprofcast"
    ]


def test_linking_the_library_draws_no_warning(build, tmp_path):
    program = compile_program(
        tmp_path, "gcc", "worker.c", "-Wl,--fatal-warnings", *flags_to_start(build)
    )
    assert_sampled(running.profile(build, tmp_path, [program], running.PUNISHING, home="linked"))


def compile_sanitized(folder, compiler, sanitizer, *flags):
    try:
        program = compile_program(folder, compiler, "worker.c", f"-fsanitize={sanitizer}", *flags)
    except subprocess.CalledProcessError:
        pytest.skip("this sanitizer is not installed")
    return program


@pytest.mark.parametrize("compiler, sanitizer", [
    ("gcc", "address"), ("gcc", "thread"), ("gcc", "leak"), ("clang", "address"),
    ("clang", "thread"),
])
def test_a_sanitized_program_runs_unprofiled_and_is_named(build, tmp_path, compiler, sanitizer):
    program = compile_sanitized(tmp_path, compiler, sanitizer)
    if run_plain(tmp_path, [program]).returncode:
        pytest.skip("this sanitizer does not work on this kernel")
    assert "sanitizer" in run_unchanged(build, tmp_path, "run", [program]).stderr


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_sanitized_program_that_starts_the_profiler_gets_no_report(build, tmp_path, sanitizer):
    program = compile_sanitized(tmp_path, "gcc", sanitizer, *flags_to_start(build))
    outcome = running.profile(build, tmp_path, [program], running.PUNISHING, home="linked")
    assert (outcome.total("cpu", "work") > 0) == (sanitizer == "address")
    assert (outcome.printed("result") == 0) == (sanitizer == "address")


@pytest.mark.parametrize("settings", [{}, {"tree": "off"}], ids=["profiled", "unprofiled"])
def test_a_later_librarys_waitpid_may_call_wait4(build, tmp_path, settings):
    outcome = running.profile(
        build, tmp_path, ["bash", "-c", "/bin/false; echo $?"], settings, home="preload",
        preload=[running.host(build, "lib_safety_waiter")],
    )
    assert outcome.stdout == "1\n"
