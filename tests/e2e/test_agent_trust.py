"""Neither the agent nor a program depends on the other's good behaviour."""

import ctypes
import fcntl
import os
import random
import resource
import signal
import socket
import struct
from pathlib import Path

import pytest

from support import agents, profiles
from support.agents import EXACT_HEAP, MIB, SHORT_WINDOWS, UNPRIVILEGED, wait_until
from support.agents import stage_fixture  # noqa: F401

# Portable builds of Python lack these and os.memfd_create.
MFD_CLOEXEC, MFD_ALLOW_SEALING = 1, 2
F_ADD_SEALS, F_SEAL_SHRINK, F_SEAL_WRITE = 1033, 2, 8

HAS_REGION = 1
REGION_ID = 7
WORK = "say hear burn 50 leak 8 fork leak 1 end reap exec release say"


def limit_descriptors(count):
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (count, count))


def soft_limit_descriptors(count):
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    return lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (count, hard))


@pytest.mark.parametrize("home", ["run", "preload"])
@pytest.mark.parametrize("fate", ["stopped", "killed"])
def test_the_program_runs_to_its_end_without_its_agent(stage, home, fate):
    tree = stage.start(stage.steps(WORK), EXACT_HEAP, home=home)
    pid = tree.number("pid")
    (agent,) = stage.agents()

    if fate == "stopped":
        agents.stop(agent)
    else:
        os.kill(agent, signal.SIGKILL)
        wait_until(lambda: agents.has_ended(agent))
    tree.finish()

    assert (tree.number("reaped"), tree.number("pid")) == (1, pid)
    if home == "run":
        assert ("is stopped" if fate == "stopped" else "ended early") in tree.said()
    if fate == "stopped":
        os.kill(agent, signal.SIGCONT)
        stage.wait_for_all()
        assert stage.outcome.total("alloc_space", "leak") == 9 * MIB


def test_a_stopped_agent_leaves_the_program_its_descriptor_passing(stage):
    burst = "fork exec end reap " * 150
    tree = stage.start(
        stage.steps(f"say hear {burst} pass_descriptor hear"), **UNPRIVILEGED,
        preexec_fn=soft_limit_descriptors(128),
    )
    tree.number("pid")
    (agent,) = stage.agents()

    agents.stop(agent)
    tree.go_on()
    assert [tree.number("reaped") for _ in range(150)] == [1] * 150
    assert tree.number("passed")
    os.kill(agent, signal.SIGCONT)
    tree.finish()

    assert "too many others were waiting for the agent" in tree.said()


def make_region(size=4096, seals=F_SEAL_SHRINK, entries=0, file=None):
    """By default the smallest sound one: a header and no tables."""
    file = file or ctypes.CDLL(None).memfd_create(b"region", MFD_CLOEXEC | MFD_ALLOW_SEALING)
    os.ftruncate(file, size)
    os.pwrite(file, struct.pack("8sIIIIQ", b"profcast", 1, entries, 0, 0, REGION_ID), 0)
    if seals:
        fcntl.fcntl(file, F_ADD_SEALS, seals)
    return file


def connect(address):
    connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    connection.settimeout(agents.PATIENCE_SECONDS)
    connection.connect(str(address))
    return connection


def send(address, files, flags=HAS_REGION, token=0, size=None, region_id=REGION_ID):
    """Closes the files, and returns when the agent has read the message."""
    message = struct.pack("IIQQiI", 1, flags, token, region_id, 0, 0) + b"made-up"
    with connect(address) as connection:
        socket.send_fds(connection, [message[:size]], files)
        assert connection.recv(1) == b""
    for file in files:
        os.close(file)


def test_run_takes_only_processes_of_its_tree(stage):
    tree = stage.start(["sh", "-c", 'echo "$PROFCAST_TREE"; read line; exit 0'])
    fields = tree.line().split(";")
    (address,) = [field.replace("@", "\0") for field in fields if field.startswith("@")]
    token = int(fields[2])

    send(address, [make_region()], token=token ^ 1)
    assert "refused a process that is not in this tree" in tree.said()
    send(address, [make_region()], token=token)
    tree.finish()

    assert "from 2 processes;" in tree.said()


def test_a_sidecar_refuses_what_is_no_sound_region_and_keeps_no_descriptor(stage):
    sidecar = stage.sidecar()
    descriptors = Path(f"/proc/{sidecar.pid}/fd")
    before = len(list(descriptors.iterdir()))
    plain = stage.folder / "plain"

    sound = make_region()
    for file in (
        make_region(seals=0), make_region(size=8192), make_region(entries=1 << 30),
        make_region(size=1 << 40), make_region(seals=F_SEAL_SHRINK | F_SEAL_WRITE),
        os.open(f"/proc/self/fd/{sound}", os.O_RDONLY), os.open(os.devnull, os.O_RDWR),
        make_region(seals=0, file=os.open(plain, os.O_RDWR | os.O_CREAT)),
    ):
        send(stage.socket, [file])
    send(stage.socket, [sound], size=5)
    send(stage.socket, [*os.pipe(), *(os.open(".", os.O_RDONLY) for _ in range(100))], flags=0)
    content = plain.read_bytes()

    wait_until(lambda: len(list(descriptors.iterdir())) == before)
    assert "it sent no sound region" in sidecar.said()
    assert content.strip(b"\0") == struct.pack("8sI12xB", b"profcast", 1, REGION_ID)
    agents.end(sidecar)
    assert not list(stage.outcome.folder.glob("made-up*"))


def used_pages(file):
    """Gives the bytes of each page that has any, by offset."""
    size = os.fstat(file).st_size
    pages = {offset: os.pread(file, 4096, offset) for offset in range(0, size, 4096)}
    return {offset: page.rstrip(b"\0") for offset, page in pages.items() if page != bytes(4096)}


def test_damaged_regions_neither_crash_nor_hang_the_sidecar(stage):
    model = stage.client(stage.steps("leak 4 burn 100 say hear"), EXACT_HEAP)
    pid = model.number("pid")
    agents.wait_for_state(pid, "S")  # After any sample, it may open a socket for a moment.
    links = Path(f"/proc/{pid}/fd").iterdir()
    (link,) = [link for link in links if "memfd:profcast" in os.readlink(link)]
    with link.open("rb") as original:
        size, pages = link.stat().st_size, used_pages(original.fileno())
    model.finish()
    sidecar = stage.sidecar(SHORT_WINDOWS)
    generator = random.Random(1)

    def damage(file):
        for offset in generator.choices(list(pages), k=generator.randrange(12)):
            place = offset + generator.randrange(len(pages[offset]))
            os.pwrite(file, generator.randbytes(generator.choice((1, 1, 4, 8))), place)

    for region_id in range(1, 301):
        file = make_region(size)
        for offset, page in pages.items():
            os.pwrite(file, page, offset)
        os.pwrite(file, struct.pack("Q", region_id), 24)
        fcntl.fcntl(file, fcntl.F_OFD_SETLK, struct.pack("hhqqi4x", fcntl.F_WRLCK, 0, 0, 1, 0))
        damage(file)
        send(stage.socket, [os.dup(file)], region_id=region_id)
        damage(file)
        os.close(file)
    stage.client(stage.steps("leak_more 1"), EXACT_HEAP).finish()
    agents.end(sidecar)

    # By its service, because damage can move an address in `leak` into any other function.
    found = map(profiles.load, stage.outcome.folder.glob("agent_steps.alloc.*"))
    assert sum(each.total("alloc_space", "leak_more") for each in found) == MIB
    assert list(stage.outcome.folder.glob("made-up.cpu.*"))


def test_silent_connections_and_unreadable_files_do_not_hinder_other_programs(stage):
    sidecar = stage.sidecar()
    command = stage.steps("leak 1")
    silent = [connect(stage.socket) for _ in range(200)]
    send(stage.socket, [os.open(command[0], os.O_PATH)], flags=0)

    stage.client(command, EXACT_HEAP).finish()
    agents.end(sidecar)

    assert stage.outcome.total("alloc_space", "leak") == MIB
    for connection in silent:
        connection.close()


@pytest.mark.parametrize("settings, descriptors, most", [
    ({"agent.max_clients": 5}, 1024, 5), ({}, 128, 16),
])
def test_processes_beyond_the_limit_run_unprofiled(stage, settings, descriptors, most):
    tree = stage.start(
        stage.steps("fork say hear end " * 25 + "reap"), settings | SHORT_WINDOWS,
        preexec_fn=limit_descriptors(descriptors),
    )
    for _ in range(25):
        tree.number("pid")

    stage.next_heap()
    tree.finish()

    assert tree.number("reaped") == 25
    assert tree.said().count(f"not following more than {most} processes") == 1
    assert f"from {most} processes;" in tree.said()
    assert f"{26 - most} processes could not be followed" in tree.said()


def test_the_agent_keeps_nothing_of_processes_that_have_ended(stage):
    tree = stage.start(stage.steps("say hear " + "fork exec end reap " * 200 + "hear"))
    tree.number("pid")
    (agent,) = stage.agents()

    tree.go_on()
    assert [tree.number("reaped") for _ in range(200)] == [1] * 200

    wait_until(lambda: Path(f"/proc/{agent}/maps").read_text().count("memfd:profcast") == 1)
    wait_until(lambda: len(os.listdir(f"/proc/{agent}/fd")) < 30)
    tree.finish()
    assert "from 201 processes;" in tree.said()
    assert not profiles.files_of_kind(stage.outcome.folder, "killed")
