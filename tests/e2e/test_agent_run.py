"""A command behaves under `profcast run` as it does alone."""

import ctypes
import fcntl
import os
import pty
import select
import signal
import socket
import subprocess
import termios

import pytest

from support import agents, profiles
from support.agents import EXACT_HEAP, MIB, SHORT_WINDOWS, assert_sampled, wait_until
from support.agents import stage_fixture  # noqa: F401

SIGNALS = [
    signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2, signal.SIGPIPE,
    signal.SIGALRM, signal.SIGTERM, signal.SIGCONT, signal.SIGWINCH, signal.SIGRTMIN + 1,
]


def test_arguments_and_streams_pass_unchanged(stage):
    words = ["", "--", "--help", "a b", "*", "é\n"]
    data = bytes(range(256)) * 1000
    tree = stage.start(["sh", "-c", 'printf "<%s>" "$@"; cat', "sh", *words])

    stdout, _ = tree.communicate(data, agents.PATIENCE_SECONDS)

    assert stdout == "".join(f"<{word}>" for word in words).encode() + data


def test_descriptors_signal_state_and_limits_are_inherited_unchanged(stage):
    def prepare():
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
        os.close(0)

    for command in (
        ["grep", "-E", "^(Sig(Blk|Ign)|Umask|Threads)", "/proc/self/status"],
        ["ls", "/proc/self/fd"], ["cat", "/proc/self/limits"],
    ):
        with open(os.devnull) as extra:
            options = {"preexec_fn": prepare, "pass_fds": [extra.fileno()]}
            alone = stage.run(command, home="linked", **options)
            assert stage.run(command, **options).stdout == alone.stdout


def test_a_pipe_ends_when_the_command_closes_it(stage):
    tree = stage.start(["sh", "-c", "exec >&-; read line; exit 0"])

    assert tree.line() == ""

    tree.finish()


@pytest.mark.parametrize("script, status", [
    ("exit 7", 7), ("exit 255", 255), ("kill -TERM $$", -signal.SIGTERM),
    ("kill -KILL $$", -signal.SIGKILL), ("ulimit -c 0; kill -ABRT $$", -signal.SIGABRT),
])
def test_the_exit_status_is_the_commands(stage, script, status):
    stage.run(["sh", "-c", script], status=status)


@pytest.mark.parametrize("command, status", [("./missing", 127), ("/etc/passwd", 126)])
def test_a_command_that_cannot_run_gives_the_shells_status(stage, command, status):
    assert f"cannot run {command}" in stage.run([command], status=status).stderr


def assert_arrives_once(tree, parent, send, number, value=0):
    """The parent passes signals on in order, so a copy would come ahead of the later one."""
    send(parent, number)
    assert tree.line() == f"signal {number:d} {value}"
    os.kill(parent, signal.SIGRTMAX - 1)
    assert tree.line() == f"signal {signal.SIGRTMAX - 1} 0"


@pytest.mark.parametrize("own_group", [[], ["own-group"]])
def test_each_signal_arrives_once_whether_sent_to_the_process_or_the_group(stage, own_group):
    tree = stage.start([stage.host("agent_signals"), *own_group])
    tree.number("pid")

    for number in SIGNALS:
        for send in (os.killpg, os.kill, os.killpg):
            assert_arrives_once(tree, tree.pid, send, number)

    def queue(pid, number):
        assert not ctypes.CDLL(None).sigqueue(pid, number, ctypes.c_long(42))

    assert_arrives_once(tree, tree.pid, queue, signal.SIGRTMIN, 42)
    tree.send_signal(signal.SIGRTMAX)
    tree.finish()


def test_a_stop_that_a_continue_has_overtaken_is_not_passed_on(stage):
    tree = stage.start([stage.host("agent_signals")])
    tree.number("pid")
    children = agents.children_of(tree.pid)
    (witness,) = (pid for pid in children if agents.status_of(pid, "Name") == "signal-witness")
    agents.stop(witness)

    os.killpg(tree.pid, signal.SIGTTIN)
    assert tree.line() == f"signal {signal.SIGTTIN:d} 0"
    wait_until(lambda: not int(agents.status_of(tree.pid, "ShdPnd"), 16) >> signal.SIGTTIN - 1 & 1)

    assert_arrives_once(tree, tree.pid, os.killpg, signal.SIGCONT)
    tree.send_signal(signal.SIGRTMAX)
    tree.finish()


class Terminal:
    """An interactive shell with job control."""

    def __init__(self, stage):
        self.master, slave = pty.openpty()
        self.text = ""
        stage.spawn(
            ["sh", "-c", "exec bash --norc --noediting -i 2>&1"], stdin=slave, stdout=slave,
            env={"PATH": os.environ["PATH"], "PS1": "prompt> ", "HISTFILE": ""},
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(slave)
        self.type("", "prompt> ")

    def type(self, keys, *expected):
        """Returns what was shown ahead of the last of the expected texts."""
        os.write(self.master, keys.encode())
        for each in expected:
            while each not in self.text:
                assert select.select([self.master], [], [], agents.PATIENCE_SECONDS)[0], self.text
                self.text += os.read(self.master, 4096).decode()
            before, self.text = self.text.split(each, 1)
        return before


@pytest.fixture
def terminal(stage):
    shell = Terminal(stage)
    yield shell
    os.close(shell.master)


def test_the_terminal_stops_continues_and_interrupts_the_job(stage, terminal):
    terminal.type("build/profcast run -- sed -u s/in/out/\nin1\n", "out1")

    terminal.type("\x1a", "Stopped", "prompt> ")
    terminal.type("fg\nin2\n", "out2")
    # Until it has run again, it would stop ahead of sed, which could then take the shell's line.
    agents.wait_for_state(os.tcgetpgrp(terminal.master), "S")
    terminal.type("\x1a", "Stopped", "prompt> ")
    terminal.type("bg; wait %1; echo status $?\n", f"status {128 + signal.SIGTTIN}", "prompt> ")
    terminal.type("fg\nin3\n", "out3")
    terminal.type("\x03", "profcast: wrote", "prompt> ")

    terminal.type("echo status $?\n", f"status {128 + signal.SIGINT}")


def test_an_interrupt_from_the_terminal_arrives_once(stage, terminal):
    terminal.type(f"build/profcast run -- {stage.host('agent_signals')}\n", "pid ")

    terminal.type("\x03", "signal 2 0")
    os.kill(os.tcgetpgrp(terminal.master), signal.SIGRTMAX)

    assert "signal" not in terminal.type("", f"signal {signal.SIGRTMAX:d} 0")


def start_as_pid_1(stage, steps):
    prefix = agents.unshare("--pid", "--mount-proc")
    return stage.start(stage.steps(steps), EXACT_HEAP, prefix=prefix, **agents.UNPRIVILEGED)


def test_as_pid_1_it_passes_signals_on_and_reaps_orphans(stage):
    tree = start_as_pid_1(stage, "fork fork end end reap leak 2 say hear")
    assert tree.number("reaped") == 1
    tree.number("pid")
    (init,) = agents.children_of(tree.pid)
    wait_until(lambda: len(agents.children_of(init)) == 3)  # The agent, command and witness.

    os.kill(init, signal.SIGTERM)

    assert tree.wait(agents.PATIENCE_SECONDS) == 128 + signal.SIGTERM
    assert stage.outcome.total("inuse_space", "leak", kind="killed") == 2 * MIB


def test_as_pid_1_it_delivers_for_descendants_that_end_with_it(stage):
    tree = start_as_pid_1(stage, f"fork leak 2 say die {signal.SIGSTOP:d} end hear")
    tree.number("pid")

    tree.finish()

    assert stage.outcome.total("alloc_space", "leak") == 2 * MIB


def test_a_proc_of_another_pid_namespace_is_not_believed(stage):
    tree = stage.start(
        stage.steps("burn 1600 burned"), SHORT_WINDOWS, prefix=agents.unshare("--pid"),
        **agents.UNPRIVILEGED,
    )
    tree.finish()

    assert_sampled(stage.outcome.total("cpu", "burn"), tree.number("burned_ns"))


def test_the_command_and_its_profile_outlive_a_kill_of_the_parent(stage):
    tree = stage.start(stage.steps("say hear burn 600 burned"))
    tree.number("pid")

    tree.kill()
    tree.finish(-signal.SIGKILL)
    stage.wait_for_all()

    assert_sampled(stage.outcome.total("cpu", "burn"), tree.number("burned_ns"))


def test_it_ends_with_what_was_written_and_how_to_open_it(stage):
    outcome = stage.run(stage.steps("burn 100"))

    assert " 0 lost" in outcome.stderr
    assert f"profiles to {outcome.folder}" in outcome.stderr
    assert f"go tool pprof -top {outcome.folder}/" in outcome.stderr
    assert profiles.files_of_kind(outcome.folder, "cpu")[0].name.startswith("agent_steps.cpu.")


def test_a_bad_setting_stops_it_before_the_command(stage):
    outcome = stage.run(["echo", "ran"], {"window": "soon"}, status=2, stdin=subprocess.DEVNULL)

    assert "PROFCAST_WINDOW" in outcome.stderr
    assert outcome.stdout == ""


def test_a_folder_that_cannot_be_made_stops_it_before_the_command(stage, tmp_path):
    (tmp_path / "taken").touch()
    settings = {"output.dir": tmp_path / "taken/below"}
    outcome = stage.run(["echo", "ran"], settings, status=2, stdin=subprocess.DEVNULL)

    assert outcome.stderr.count("cannot write profiles to") == 1
    assert outcome.stdout == ""


def test_an_address_in_use_stops_it_before_the_command(stage):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        settings = {"listen": f"127.0.0.1:{taken.getsockname()[1]}"}
        outcome = stage.run(["echo", "ran"], settings, status=2, stdin=subprocess.DEVNULL)

    assert "in use" in outcome.stderr
    assert outcome.stdout == ""


def test_an_engine_that_cannot_start_leaves_the_command_to_run(stage):
    no_threads = ["sh", "-c", 'ulimit -s 4000000 && ulimit -v 3000000 && exec "$@"', "sh"]
    outcome = stage.run(["sh", "-c", "exit 7"], prefix=no_threads, status=7)

    assert "sh runs without profiling" in outcome.stderr
