"""`profcast agent` profiles the programs that register at its socket."""

import contextlib
import os
import signal
from itertools import pairwise

import pytest

from support import agents, profiles, standins
from support.agents import EXACT_HEAP, MIB, MS, SHORT_WINDOWS, UNPRIVILEGED
from support.agents import assert_close, assert_sampled, wait_until
from support.agents import stage_fixture  # noqa: F401


def profiles_of(folder, service, kind):
    return [profiles.load(path) for path in sorted(folder.glob(f"{service}.{kind}.*.pb.gz"))]


def wait_for_cpu(folder):
    wait_until(lambda: any(each.total("cpu", "spin") for each in profiles.load_kind(folder, "cpu")))


def reload(sidecar, settings_file, text):
    """Returns what the sidecar said."""
    before = len(sidecar.said())
    settings_file.write_text(text)
    sidecar.send_signal(signal.SIGHUP)
    wait_until(lambda: "in force" in sidecar.said()[before:])
    return sidecar.said()[before:]


def test_each_program_has_its_own_service(stage):
    sidecar = stage.sidecar()

    stage.client(stage.steps("leak 1"), EXACT_HEAP | {"service": "shop"}).finish()
    stage.client(stage.steps("leak 2"), EXACT_HEAP | {"service": "shop"}).finish()
    stage.client(stage.steps("leak 4"), EXACT_HEAP | {"children": "none"}).finish()
    stage.start(
        stage.steps("leak 8"), EXACT_HEAP | {"service": "a/../b;c", "agent.socket": stage.socket}
    ).finish()
    agents.end(sidecar)

    totals = {
        path.name.split(".alloc.")[0]: profiles.load(path).total("alloc_space", "leak")
        for path in profiles.files_of_kind(stage.outcome.folder, "alloc")
    }
    assert (totals.pop("shop"), totals.pop("agent_steps")) == (3 * MIB, 4 * MIB)
    assert list(totals.values()) == [8 * MIB]
    assert not stage.socket.exists()


def test_a_programs_labels_win_over_the_sidecars(stage):
    with contextlib.closing(standins.Pyroscope()) as server:
        sidecar = stage.sidecar(
            {"pyroscope.url": server.url, "spool.max_size": 0, "labels": "env=prod,node=a"}
        )
        for labels in ("env=test", "team=x;y%20"):
            stage.client(stage.steps("burn 20"), {"service": "shop", "labels": labels}).finish()
        agents.end(sidecar)

    keys = ("service_name", "env", "node", "team")
    assert {tuple(map(upload.labels.get, keys)) for upload in server.uploads} == {
        ("shop", "test", "a", None), ("shop", "prod", "a", "x;y%20"),
    }


def test_a_program_that_starts_first_loses_nothing(stage):
    client = stage.client(stage.steps("leak 2 burn 800 say spin time"), EXACT_HEAP)
    client.number("pid")

    sidecar = stage.sidecar(SHORT_WINDOWS)
    wait_for_cpu(stage.outcome.folder)
    client.finish()
    agents.end(sidecar)

    assert stage.outcome.total("alloc_space", "leak") == 2 * MIB
    assert_close(stage.outcome.total("cpu"), client.number("tree_ns"))
    assert client.said() == ""


@pytest.mark.parametrize("habit", ["", "close_all", "thread"])
def test_restarts_count_nothing_twice_and_lose_nothing(stage, habit):
    folders = [stage.folder / name for name in ("first", "second", "third")]
    sidecar = stage.sidecar(SHORT_WINDOWS | {"output.dir": folders[0]})
    client = stage.client(stage.steps(f"{habit} leak 2 spin leak 1 spin burn 100 time"), EXACT_HEAP)

    # The last window is long: without samples, it could not take the clock's correction downward.
    windows = (SHORT_WINDOWS, {"window": "1h"})
    for (folder, following), window in zip(pairwise(folders), windows, strict=True):
        wait_for_cpu(folder)
        agents.end(sidecar)
        if folder == folders[0]:
            client.go_on()
        sidecar = stage.sidecar(window | {"output.dir": following})
    client.finish()
    agents.end(sidecar)

    def total(kind, *arguments):
        found = [each for folder in folders for each in profiles.load_kind(folder, kind)]
        return sum(each.total(*arguments) for each in found)

    assert total("alloc", "alloc_space", "leak") == 3 * MIB
    assert_close(total("cpu", "cpu"), client.number("tree_ns"))
    assert profiles.load_kind(folders[-1], "peak")[-1].total("inuse_space", "leak") == 3 * MIB


def test_a_killed_sidecar_is_replaced_and_its_unread_samples_are_kept(stage):
    first = stage.sidecar({"window": "1h"})
    client = stage.client(stage.steps("leak 2 say spin time"), EXACT_HEAP)
    client.number("pid")

    first.kill()
    first.wait()
    second = stage.sidecar(SHORT_WINDOWS)
    wait_for_cpu(stage.outcome.folder)
    client.finish()
    agents.end(second)

    assert stage.outcome.total("alloc_space", "leak") == 2 * MIB
    assert_close(stage.outcome.total("cpu"), client.number("tree_ns"))


@pytest.mark.parametrize("ending", ["", "_exit"])
def test_a_program_that_ends_just_after_its_sidecar_was_killed_reaches_the_next(stage, ending):
    first = stage.sidecar({"window": "1h"})
    client = stage.client(stage.steps(f"leak 2 say spin {ending}"), EXACT_HEAP)
    client.number("pid")

    first.kill()
    first.wait()
    second = stage.sidecar()
    client.finish()
    agents.end(second)

    assert stage.outcome.total("alloc_space", "leak") == 2 * MIB


def test_a_program_that_may_not_connect_says_so_once_for_its_tree(stage):
    sidecar = stage.sidecar()
    stage.socket.chmod(0)

    client = stage.client(["sh", "-c", "/bin/true; /bin/true"], **UNPRIVILEGED)
    client.finish()
    agents.end(sidecar)

    (line,) = client.said().splitlines()
    assert f"sh may not connect to {stage.socket}" in line and "agent.access" in line


def test_a_program_that_cannot_register_any_more_is_reported(stage):
    client = stage.client(stage.steps("thread close_all say spin"))
    client.number("pid")

    sidecar = stage.sidecar()

    wait_until(lambda: "has closed the descriptor of its region" in sidecar.said())
    client.finish()


def test_a_second_agent_leaves_the_socket_to_the_first(stage):
    first = stage.sidecar()

    second = stage.start([stage.build / "profcast", "agent"], {"agent.socket": stage.socket},
                         home="linked")
    second.finish(1)
    stage.client(stage.steps("leak 1"), EXACT_HEAP).finish()
    agents.end(first)

    assert "another agent is there" in second.said()
    assert stage.outcome.total("alloc_space", "leak") == MIB


def test_sighup_takes_a_good_file_and_keeps_the_settings_after_a_bad_one(stage):
    file, old, new = (stage.folder / name for name in ("agent.yaml", "old", "new"))
    file.write_text(f"window: 200ms\noutput.dir: {old}\n")
    sidecar = stage.sidecar({"config": file, "output.dir": ""})
    # Samples can lead the clock by a period and a tick, which is under 5% of 300 ms.
    client = stage.client(stage.steps("burn 300 spin time"))
    wait_for_cpu(old)

    for bad, cause in (("windw: 1s\n", "agent.yaml:1"), ("output.dir: /dev/null/x\n", "/null/x"),
                       ("agent.access: all\n", "without a restart")):
        said = reload(sidecar, file, bad)
        assert cause in said and "the old settings stay in force" in said
    count = len(profiles.files_of_kind(old, "cpu"))
    wait_until(lambda: len(profiles.files_of_kind(old, "cpu")) > count)
    assert "new settings" in reload(sidecar, file, f"window: 200ms\noutput.dir: {new}\n")
    wait_for_cpu(new)
    client.finish()
    agents.end(sidecar)

    found = profiles.load_kind(old, "cpu") + profiles.load_kind(new, "cpu")
    assert_close(sum(each.total("cpu") for each in found), client.number("tree_ns"))


def test_it_supplies_the_rates_that_a_program_has_not_chosen(stage):
    sidecar = stage.sidecar(SHORT_WINDOWS | {"cpu.rate": 50, "heap.interval": 4096})
    clients = [
        stage.client(stage.steps("spin"), {"service": "plain"}),
        stage.client(stage.steps("spin"), EXACT_HEAP | {"service": "chooser", "cpu.rate": 200}),
    ]

    for service, periods in (("plain", (20 * MS, 4096)), ("chooser", (5 * MS, 1))):
        for kind, period in zip(("cpu", "heap"), periods, strict=True):
            wait_until(lambda: profiles_of(stage.outcome.folder, service, kind))
            assert profiles_of(stage.outcome.folder, service, kind)[-1].period == period
    for client in clients:
        client.finish()
    agents.end(sidecar)


def start_isolated(stage, steps, settings):
    """As PID 1, from a file system that nobody else has, and with no privileges."""
    private = stage.folder / "private"
    private.mkdir(exist_ok=True)
    script = 'mount -t tmpfs none private && cp "$0" private/app && exec "$@"'
    prefix = [*agents.unshare("--pid", "--mount-proc"), "sh", "-c", script, stage.steps("")[0]]
    return stage.client([private / "app", *steps.split()], settings, prefix=prefix, **UNPRIVILEGED)


@pytest.mark.parametrize("kernel", ["this kernel", "old kernel"])
def test_it_names_code_from_other_mount_and_pid_namespaces(stage, kernel):
    sidecar = stage.sidecar(
        prefix=[*agents.unshare("--pid", "--mount-proc"), "--kill-child"], **UNPRIVILEGED,
        preload=[stage.host("lib_agent_old_kernel")] if kernel == "old kernel" else [],
    )

    # Both are PID 1, and each calls exec after the other has registered.
    steps = "burn 800 burned say hear exec leak 2 fork leak_more 1 die 9 end reap time"
    clients = [start_isolated(stage, steps, EXACT_HEAP) for _ in range(2)]
    burned_ns = sum(client.number("burned_ns") for client in clients)
    assert [client.number("pid") for client in clients] == [1, 1]
    true_ns = 0
    for client in clients:
        client.finish()
        client.number("reaped")
        true_ns += client.number("tree_ns")
    (agent,) = stage.agents()
    os.kill(agent, signal.SIGTERM)
    sidecar.finish()

    assert not (stage.folder / "private/app").exists()
    assert_sampled(stage.outcome.total("cpu", "burn"), burned_ns, threads=2)
    assert stage.outcome.total("cpu") < true_ns * 1.05
    assert stage.outcome.total("alloc_space", "leak") == 4 * MIB
    assert stage.outcome.total("inuse_space", "leak_more", kind="killed") == 2 * MIB
    assert len(profiles.files_of_kind(stage.outcome.folder, "killed")) == 2


def test_the_socket_obeys_file_permissions(stage):
    sidecar = stage.sidecar(umask=0o077)
    assert stage.socket.stat().st_mode & 0o777 == 0o700

    for mode, steps in ((0o500, "leak 1"), (0o777, "leak_more 1")):
        stage.socket.chmod(mode)
        stage.client(stage.steps(steps), EXACT_HEAP, **UNPRIVILEGED).finish()
    agents.end(sidecar)

    assert stage.outcome.total("alloc_space", "leak") == 0
    assert stage.outcome.total("alloc_space", "leak_more") == MIB


@pytest.mark.parametrize("access, mode", [("group", 0o770), ("all", 0o777)])
def test_access_opens_the_socket_and_nothing_else(stage, access, mode):
    sidecar = stage.sidecar({"agent.access": access}, umask=0o077)
    assert stage.socket.stat().st_mode & 0o777 == mode

    stage.client(stage.steps("leak 1"), EXACT_HEAP).finish()
    agents.end(sidecar)

    assert {path.stat().st_mode & 0o777 for path in stage.outcome.folder.iterdir()} == {0o600}
