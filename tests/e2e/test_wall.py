"""The wall-clock profile and the timeline, against threads whose days are known."""

import itertools
import platform

import pytest
from perfetto.protos.perfetto.trace import perfetto_trace_pb2

from safety import need
from support import agents, profiles
from support.running import HOMES, MARKERS, host, profile

LINKED_HOMES = ("run", "linked")
WALL = {"wall.rate": 50}
POLL = "poll" if platform.machine() == "x86_64" else "ppoll"  # The system call behind poll().


def of_thread(name, **labels):
    return lambda sample: (labels | {"thread": name}).items() <= sample.labels.items()


def assert_is_life_of(name, outcome, measured_ns):
    assert 0.95 * outcome.printed(name) < measured_ns < 1.05 * outcome.printed(f"{name}_at_most")


def queued_at_most(name, outcome):
    """A thread's time in the run queue before it first runs is taken from its first wait."""
    return outcome.printed(f"{name}_at_most") - outcome.printed(name)


@pytest.mark.parametrize("home", LINKED_HOMES)
def test_each_thread_has_its_lifetime_in_the_right_places(build, tmp_path, home):
    outcome = profile(build, tmp_path, [host(build, "linked_wall"), "0"], WALL, home=home)

    for name in ("poller", "framed", "stretched", "worker"):
        assert_is_life_of(name, outcome, outcome.total("wall", where=of_thread(name)))
    for name, call in ("poller", POLL), ("framed", "clock_nanosleep"), ("stretched", None):
        labels = {"state": "waiting"} | ({"syscall": call} if call else {})
        whole = outcome.total(
            "wall", name,
            where=lambda each: of_thread(name, **labels)(each) and "start_thread" in each.stack,
        )
        assert whole > 0.95 * 1.5e9 - queued_at_most(name, outcome), name
    # In poll_for, because a tick can meet poller() before it has set the label.
    assert outcome.total("wall", "poll_for", where=of_thread("poller")) == outcome.total(
        "wall", "poll_for", where=of_thread("poller", job="polling")
    ) > 0
    running = outcome.total("wall", where=of_thread("worker", state="running"))
    assert running == pytest.approx(outcome.printed("worker_cpu"), rel=0.05)
    assert outcome.total("wall", "burn_ms", where=of_thread("worker", state="running")) > 0.4e9
    assert outcome.total("wall", "poll_for", where=of_thread("worker")) > (
        0.9e9 - queued_at_most("worker", outcome)
    )
    assert outcome.total("wall", "left_out") == 0
    assert outcome.printed("failed") == 0
    if home == "run":
        assert_is_life_of("child", outcome, outcome.total("wall", "in_child"))


def test_threads_beyond_the_reservoir_keep_their_totals(build, tmp_path):
    outcome = profile(build, tmp_path, [host(build, "linked_wall"), "300"], WALL)

    assert outcome.printed("seen") > 3 * outcome.printed("sampled") > 0
    assert outcome.total("wall", "idle") == pytest.approx(outcome.printed("idle"), rel=0.05)
    assert outcome.total("wall", where=lambda sample: bool(MARKERS & set(sample.stack))) < (
        0.02 * outcome.total("wall")
    )


def test_threads_are_chosen_by_name(build, tmp_path):
    settings = WALL | {"wall.threads": "pol*,work*,!worker"}
    outcome = profile(build, tmp_path, [host(build, "linked_wall"), "0"], settings)

    assert {sample.labels["thread"] for sample in outcome.samples("wall")} == {"poller"}
    assert_is_life_of("poller", outcome, outcome.total("wall"))


@pytest.mark.parametrize("home", HOMES)
def test_the_sampler_does_not_hold_the_host_back(build, tmp_path, home):
    outcome = profile(build, tmp_path, [host(build, "wall_confined")], WALL, home=home)

    assert outcome.stdout == "done\n"
    assert outcome.total("wall") > 0.25e9


@pytest.mark.parametrize("case, rate", [("early", 50), ("restarted", 50), ("brief", 1)])
def test_a_thread_is_counted_once_whenever_it_began(build, tmp_path, case, rate):
    settings = {"wall.rate": rate, "wall.threads": case}
    command = [host(build, "linked_wall_edges"), case]
    outcome = profile(build, tmp_path, command, settings, home="linked")

    assert {sample.labels["thread"] for sample in outcome.samples("wall")} == {case}
    assert 0.95 * outcome.printed(case) < outcome.total("wall") < 1.05 * outcome.printed("at_most")


def test_frames_left_by_an_earlier_call_are_not_taken_for_the_stack(build, tmp_path):
    command = [host(build, "linked_wall_edges"), "stale"]
    outcome = profile(build, tmp_path, command, WALL, home="linked")

    def is_waiting(sample):
        return sample.labels["state"] == "waiting"

    assert outcome.total("wall", "stretch", where=is_waiting) > 0.4e9
    assert outcome.total("wall", "earlier_caller", where=is_waiting) < 0.1e9


@agents.needs_root
@pytest.mark.parametrize("home", HOMES)
def test_a_host_may_keep_capabilities_across_a_change_of_user(build, tmp_path, home):
    command = [need("setpriv"), "--reuid=65534", "--regid=65534", "--clear-groups", "id", "-g"]

    assert profile(build, tmp_path, command, WALL, home=home).stdout == "65534\n"


def test_there_is_no_thread_and_no_profile_while_it_is_off(build, tmp_path):
    outcome = profile(build, tmp_path, ["grep", "Threads", "/proc/self/status"])

    assert outcome.stdout.split() == ["Threads:", "1"]
    assert not profiles.files_of_kind(outcome.folder, "wall")


def read_timeline(path):
    """Each sample as (time, thread name, function names from the root)."""
    trace = profiles.compile_proto("engine/perfetto.proto").Trace.FromString(path.read_bytes())
    names, frames, stacks, threads, samples = {}, {}, {}, {}, []
    for packet in trace.packet:
        data = packet.interned_data
        names[data.function_name.id] = data.function_name.text
        frames[data.frame.id] = names[data.frame.function_name_id]
        stacks[data.callstack.id] = [frames[frame] for frame in data.callstack.frame_ids]
        threads[packet.process_tree.thread.tid] = packet.process_tree.thread.name
        if packet.HasField("sample"):
            sample = packet.sample
            samples.append((packet.timestamp, threads[sample.tid], stacks[sample.callstack_id]))
    return samples


@pytest.mark.parametrize("home", LINKED_HOMES)
def test_the_timeline_shows_work_and_waiting_in_turn(build, tmp_path, home):
    settings = WALL | {"timeline.file": "t.pftrace", "children": "none"}
    profile(build, tmp_path, [host(build, "linked_wall"), "0"], settings, home=home)

    samples = read_timeline(tmp_path / "t.pftrace")
    assert [time for time, _, _ in samples] == sorted(time for time, _, _ in samples)
    turns = ""
    for _, thread, stack in samples:
        turn = "b" if "burn_ms" in stack else "w" if stack[-1] == "[waiting]" else ""
        if thread == "worker" and not turns.endswith(turn):
            assert "worker" in stack and "start_thread" in stack[:3]
            turns += turn
    assert turns.lstrip("w") == "bw" * 5


@pytest.mark.parametrize("keep, kept", [("earliest", "step_a"), ("newest", "step_c")])
def test_a_full_timeline_keeps_one_end(build, tmp_path, keep, kept):
    settings = {"timeline.file": "t", "timeline.keep": keep, "timeline.max_samples": 20}
    settings["cpu.rate"] = 1000
    profile(build, tmp_path, [host(build, "control_steps")], settings, input="abbc")

    stacks = [stack for _, _, stack in read_timeline(tmp_path / "t")]
    assert 10 <= len(stacks) <= 20
    # A step has far more ticks than the timeline has room for.
    assert {name for stack in stacks for name in stack if name.startswith("step_")} == {kept}


def test_the_timeline_follows_a_thread_back_to_an_earlier_name(build, tmp_path):
    steps = "name one burn 100 name two burn 100 name one burn 100".split()
    profile(build, tmp_path, [host(build, "agent_steps"), *steps], {"timeline.file": "t"})

    names = [thread for _, thread, stack in read_timeline(tmp_path / "t") if "burn" in stack]
    assert [name for name, _ in itertools.groupby(names)] == ["one", "two", "one"]


def test_perfettos_own_schema_reads_the_timeline(build, tmp_path):
    settings = WALL | {"timeline.file": "t.pftrace"}
    profile(build, tmp_path, [build / "examples/example_waiting"], settings)

    data = (tmp_path / "t.pftrace").read_bytes()
    trace = perfetto_trace_pb2.Trace.FromString(data)
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == len(data)
    names, frames, stacks, mappings, samples = {}, {}, {}, set(), []
    for packet in trace.packet:
        interned = packet.interned_data
        names |= {text.iid: text.str.decode() for text in interned.function_names}
        mappings |= {mapping.iid for mapping in interned.mappings}
        assert all(frame.mapping_id in mappings for frame in interned.frames)
        frames |= {frame.iid: names[frame.function_name_id] for frame in interned.frames}
        stacks |= {each.iid: [frames[id] for id in each.frame_ids] for each in interned.callstacks}
        if packet.HasField("perf_sample"):
            samples.append(stacks[packet.perf_sample.callstack_iid])
    assert len(samples) == len(read_timeline(tmp_path / "t.pftrace"))
    assert any("deposit" in stack for stack in samples)
