"""deploy/systemd: what systemd-analyze makes of it, and both units acted out in their sandboxes."""

import dataclasses
import mmap
import shutil
import signal
import socket
import subprocess
from collections import defaultdict

import pyseccomp as seccomp

from support import containers, profiles
from support.agents import MIB, wait_until
from support.agents import stage_fixture  # noqa: F401
from support.containers import Container, Mount
from support.deployments import DEPLOY, received, start_agent, start_steps, tool, volume
from support.deployments import image_fixture  # noqa: F401

pytest_plugins = ["support.delivery_fixtures"]

AGENT = DEPLOY / "systemd/profcast-agent.service"
DROP_IN = DEPLOY / "systemd/preload.conf"
DYNAMIC_USER, SERVICE_USER = 61234, 1000


def analyze(*arguments):
    return subprocess.run([tool("systemd-analyze"), *arguments], text=True, capture_output=True)


def read_unit(path):
    """The values of each key, one for each of its lines."""
    values = defaultdict(list)
    for line in path.read_text().replace("%p", "shop").splitlines():
        if "=" in line and not line.startswith("#"):
            key, value = line.split("=", 1)
            values[key].append(value)
    return values


def system_call_filter(unit):
    """Kills the process at a call that is not listed, a socket of another family, or memory that is
    writable and executable. systemd would fail the call, which could pass unseen."""
    groups = {}
    for block in analyze("syscall-filter").stdout.split("\n\n"):
        name, *members = [line.strip() for line in block.splitlines() if "#" not in line] or [""]
        groups[name] = members

    def expand(names):
        return {call for name in names
                for call in (expand(groups[name]) if name.startswith("@") else [name])}

    allowed, denied = unit["SystemCallFilter"]
    calls = expand(allowed.split()) - expand(denied.removeprefix("~").split())
    rules = seccomp.SyscallFilter(seccomp.KILL_PROCESS)
    for call in calls - {"socket", "mmap", "mprotect"}:
        if seccomp.resolve_syscall(seccomp.Arch.NATIVE, call) >= 0:
            rules.add_rule(seccomp.ALLOW, call)
    for name in unit["RestrictAddressFamilies"][0].split():
        rules.add_rule(seccomp.ALLOW, "socket", seccomp.Arg(0, seccomp.EQ, getattr(socket, name)))
    for call, bit in [("mmap", mmap.PROT_WRITE), ("mmap", mmap.PROT_EXEC),
                      ("mprotect", mmap.PROT_EXEC)]:
        rules.add_rule(seccomp.ALLOW, call, seccomp.Arg(2, seccomp.MASKED_EQ, bit, 0))
    return rules


def confinement(build, stage, unit):
    """Gives a mount, and the words that run a command under the unit's filter."""
    folder = volume(stage, "confinement", 0o755)
    shutil.copy(build / "tests/hosts/confine", folder)
    with (folder / "filter").open("wb") as file:
        system_call_filter(unit).export_bpf(file)
    for path in folder.iterdir():
        path.chmod(0o755)
    return Mount(folder, "/confinement", True), ["/confinement/confine", "/confinement/filter"]


def variables_of(unit):
    return dict(line.split("=", 1) for line in unit["Environment"])


def test_systemd_finds_no_fault(build, tmp_path):
    (tmp_path / AGENT.name).write_text(
        AGENT.read_text().replace("ExecStart=profcast", f'ExecStart="{build}/profcast"'))
    (tmp_path / "shop.service").write_text("[Service]\nExecStart=/bin/true\n")
    (tmp_path / "shop.service.d").mkdir()
    shutil.copy(DROP_IN, tmp_path / "shop.service.d")

    result = analyze("verify", tmp_path / AGENT.name, tmp_path / "shop.service")

    assert (result.returncode, result.stdout + result.stderr) == (0, "")


def test_the_agent_is_exposed_little():
    result = analyze("security", "--offline=true", "--threshold=15", AGENT)
    assert result.returncode == 0, result.stdout + result.stderr


def test_the_confined_agent_profiles_a_confined_service(build, stage, image, pyroscope, parca):
    containers.require_namespaces()
    unit = read_unit(AGENT)
    runtime = Mount(volume(stage, "run", 0o755, DYNAMIC_USER),
                    "/run/" + unit["RuntimeDirectory"][0], False)
    state = Mount(volume(stage, "state", int(unit["StateDirectoryMode"][0], 8), DYNAMIC_USER),
                  "/var/lib/" + unit["StateDirectory"][0], False)
    settings = Mount(volume(stage, "etc", 0o755), "/etc/profcast", True)
    file = settings.source / "profcast.yaml"
    example = (DEPLOY / file.name).read_text().replace("listen: 6161", "listen: 0")
    file.write_text(example)
    file.chmod(0o644)
    scratch = Mount(volume(stage, "tmp", 0o1777), "/var/tmp", False)
    tools, confine = confinement(build, stage, unit)
    agent = start_agent(stage, Container(
        unit["ExecStart"][0].split(), DYNAMIC_USER, variables_of(unit),
        [runtime, state, settings, scratch, tools], unit["WorkingDirectory"][0], image.usr,
        ["sh", "-c", f'umask {unit["UMask"][0]} && exec "$@"', "sh", *confine],
    ))

    file.write_text(f"{example}\npyroscope.url: {pyroscope.url}\nparca.url: {parca.url}\n")
    containers.send(agent, signal.SIGHUP)
    wait_until(lambda: "new settings" in agent.said() or agent.poll() is not None)
    service = Container([], SERVICE_USER, variables_of(read_unit(DROP_IN)),
                        [dataclasses.replace(runtime, is_read_only=True), tools], "/", image.usr,
                        confine)
    start_steps(stage, service, "fork leak 1 end reap exec thread burn 30 leak 1").finish()
    containers.stop(agent)

    (path,) = state.source.glob("profiles/shop.alloc.*")
    assert profiles.load(path).total("alloc_space", "leak") == 2 * MIB
    assert [received(each, "alloc_space", "leak") for each in (pyroscope, parca)] == [2 * MIB] * 2
