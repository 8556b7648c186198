"""Every process of a tree is followed to its end, and everything in it is counted once."""

import os
import signal

import pytest

from support import agents, profiles
from support.agents import EXACT_HEAP, MIB, MS, SHORT_WINDOWS
from support.agents import assert_close, assert_sampled, wait_until
from support.agents import stage_fixture  # noqa: F401


@pytest.fixture(params=["this kernel", "old kernel"])
def kernel(request, stage):
    """What to preload into the agent."""
    return [stage.host("lib_agent_old_kernel")] if request.param == "old kernel" else []


def labels(outcome, key):
    return {sample.labels[key] for sample in outcome.samples("cpu")}


def test_a_tree_gives_one_profile_with_labels_for_each_process(stage):
    outcome = stage.run(
        stage.steps("say fork say burn 100 end reap burn_more 100"), {"window": "1h"}
    )

    (profile,) = profiles.load_kind(outcome.folder, "cpu")
    parent, child = [line.split()[1] for line in outcome.stdout.splitlines()[:2]]
    for function, pid in (("burn", child), ("burn_more", parent)):
        found = [sample.labels for sample in profile.samples if function in sample.stack]
        assert found
        expected = {"pid": pid, "process": "agent_steps", "thread": "agent_steps"}
        assert all(each == expected for each in found)


@pytest.mark.parametrize("ending, status", [
    ("_exit", 0), ("raw_exit", 0), ("become true", 0), ("become env -i true", 0),
    (f"die {signal.SIGSEGV:d}", -signal.SIGSEGV), (f"die {signal.SIGKILL:d}", -signal.SIGKILL),
])
def test_the_last_samples_survive_any_ending(stage, kernel, ending, status):
    outcome = stage.run(
        stage.steps(f"burn 800 burned leak 8 {ending}"), EXACT_HEAP | {"cpu.rate": 250},
        status=status, preload=kernel,
    )

    assert_sampled(outcome.total("cpu", "burn"), outcome.printed("burned_ns"))
    assert outcome.total("alloc_space", "leak") == 8 * MIB
    assert outcome.total("inuse_space", "leak", kind="killed") == (8 * MIB if status else 0)


@pytest.mark.parametrize("home", ["run", "preload"])
def test_a_leak_that_is_killed_in_its_first_window_is_named(stage, kernel, home):
    """About 1,000 samples make the standard error 3%, so the bound is five of them."""
    tree = stage.start(stage.steps("leak 500 say hear"), home=home, preload=kernel)
    tree.number("pid")

    os.killpg(tree.pid, signal.SIGKILL)
    stage.wait_for_all()

    (killed,) = profiles.load_kind(stage.outcome.folder, "killed")
    assert_close(killed.total("inuse_space", "leak"), 500 * MIB, 0.15)
    assert "leak" in profiles.go_pprof(
        "-top", "-cum", *profiles.files_of_kind(stage.outcome.folder, "killed")
    )


def test_only_children_that_were_killed_leave_a_killed_profile(stage, kernel):
    outcome = stage.run(
        stage.steps("leak 1 fork leak_more 2 die 9 end fork leak_more 4 _exit end reap"),
        EXACT_HEAP, preload=kernel,
    )

    (killed,) = profiles.load_kind(outcome.folder, "killed")
    assert killed.total("inuse_space", "leak") == MIB
    assert killed.total("inuse_space", "leak_more") == 2 * MIB


@agents.needs_root
def test_a_kill_is_seen_by_an_agent_that_may_not_trace_the_process(stage):
    """That is root in a container, with a worker under another user."""
    tree = stage.start(
        stage.steps("fork drop_rights leak 2 die 9 end hear"), EXACT_HEAP,
        prefix=[agents.program("setpriv"), "--bounding-set=-sys_ptrace"],
    )

    wait_until(lambda: stage.outcome.samples("killed"))

    assert stage.outcome.total("inuse_space", "leak", kind="killed") == 2 * MIB
    tree.finish()


def test_the_peak_is_the_high_water_mark_of_one_process(stage):
    outcome = stage.run(
        stage.steps("fork leak 8 leak_more 4 release leak 2 end reap leak_more 10"), EXACT_HEAP
    )

    (peak,) = profiles.load_kind(outcome.folder, "peak")
    assert peak.total("inuse_space", "leak") == 8 * MIB
    assert peak.total("inuse_space", "leak_more") == 4 * MIB
    assert outcome.total("inuse_space", "leak_more") == 10 * MIB


def test_a_chain_of_execs_counts_its_time_once(stage, kernel):
    outcome = stage.run(stage.steps("burn 10 exec " * 40 + "time"), preload=kernel)

    assert_close(outcome.total("cpu"), outcome.printed("tree_ns"), 0.03)
    assert "from 1 process;" in outcome.stderr


def test_programs_that_came_and_went_while_the_agent_was_stopped_count_once(stage, kernel):
    tree = stage.start(
        stage.steps("say hear " + "fork burn 20 exec leak 1 burn 20 end " * 8 + "reap time hear"),
        EXACT_HEAP, preload=kernel,
    )
    tree.number("pid")
    (agent,) = stage.agents()

    agents.stop(agent)
    tree.go_on()
    assert tree.number("reaped") == 8
    true_ns = tree.number("tree_ns")
    os.kill(agent, signal.SIGCONT)
    tree.finish()

    assert_close(stage.outcome.total("cpu"), true_ns)
    assert stage.outcome.total("alloc_space", "leak") == 8 * MIB
    assert not profiles.files_of_kind(stage.outcome.folder, "killed")


def test_the_teardown_of_short_processes_is_counted(stage, kernel):
    children = "fork fork leak 16 touch exec leak 16 touch end reap end reap " * 40
    outcome = stage.run(stage.steps(children + "time"), preload=kernel)

    assert_close(outcome.total("cpu"), outcome.printed("tree_ns"), 0.02)
    assert outcome.total("cpu", "[exit]") > 0


def test_a_forked_tree_counts_each_block_once(stage):
    tree = stage.start(
        stage.steps("leak 4" + " fork leak_more 1 say hear end" * 3 + " reap"),
        EXACT_HEAP | SHORT_WINDOWS,
    )
    for _ in range(3):
        tree.number("pid")

    heap = stage.next_heap()
    tree.finish()

    assert heap.total("inuse_space", "leak") == 4 * MIB
    assert heap.total("inuse_space", "leak_more") == 3 * MIB
    assert stage.outcome.total("alloc_space", "leak") == 4 * MIB


@pytest.mark.parametrize("home", ["run", "preload"])
def test_a_daemon_adopts_its_parents_blocks_and_outlives_the_command(stage, home):
    tree = stage.start(
        stage.steps("leak 4 daemon leak_more 2 daemon fork hear end say hear burn 100"),
        EXACT_HEAP | SHORT_WINDOWS, home=home,
    )
    tree.number("pid")
    assert tree.wait(agents.PATIENCE_SECONDS) == 0

    heap = stage.next_heap()
    (agent,) = stage.agents()
    wait_until(lambda: {os.readlink(f"/proc/{agent}/fd/{n}") for n in range(3)} == {"/dev/null"})
    tree.finish()
    stage.wait_for_all()

    assert heap.total("inuse_space", "leak") == 4 * MIB
    assert heap.total("inuse_space", "leak_more") == 2 * MIB
    assert stage.outcome.total("alloc_space", "leak") == 4 * MIB
    assert stage.outcome.total("cpu", "burn") > 0
    assert not profiles.files_of_kind(stage.outcome.folder, "killed")


@pytest.mark.parametrize("change", [
    "overwrite_environment", "close_all", pytest.param("drop_rights", marks=agents.needs_root),
])
def test_children_register_after_the_parent_has_changed_itself(stage, change):
    outcome = stage.run(stage.steps(f"{change} fork leak 2 end reap"), EXACT_HEAP)

    assert outcome.total("alloc_space", "leak") == 2 * MIB


def test_a_child_without_the_preload_is_left_alone(stage):
    script = '"$0" leak 1; env -i "$0" leak_more 1 burn_more 100'
    outcome = stage.run(["sh", "-c", script, stage.host("agent_steps")], EXACT_HEAP)

    assert outcome.total("alloc_space", "leak") == MIB
    assert outcome.total("alloc_space", "leak_more") == 0
    assert outcome.total("cpu") < 50 * MS


@pytest.mark.parametrize("children, expected", [
    ("all", {"sh", "agent_steps", "true"}), ("none", {"sh"}), ("agent_*", {"sh", "agent_steps"}),
    ("!agent_*", {"sh", "true"}),
])
def test_a_setting_chooses_the_children(stage, children, expected):
    script = '"$0" fork burn 1 end reap; /bin/true; exit'
    outcome = stage.run(["sh", "-c", script, stage.host("agent_steps")], {"children": children})

    assert labels(outcome, "process") == expected


def test_a_descendant_that_starts_after_a_quiet_spell_is_still_profiled(stage):
    script = 'exec 3<&0; (read line <&3; "$0" leak 1) & exit'
    tree = stage.start(
        ["sh", "-c", script, stage.host("agent_steps")],
        EXACT_HEAP | {"children": "agent_steps"},
    )
    assert tree.wait(agents.PATIENCE_SECONDS) == 0
    # An agent that goes by its clients alone has given up by the time that a later one has.
    stage.start(["true"], {"output.dir": stage.folder / "other"}, home="preload").finish()
    wait_until(lambda: len(stage.agents()) < 2)

    tree.finish()
    stage.wait_for_all()

    assert stage.outcome.total("alloc_space", "leak") == MIB
