"""The agent without the system calls that came after Linux 4.19, such as openat2 and those of pidfds."""
import errno

import pytest

from tests.agent.node import CONTAINER, FAULT, append, error_line, needs_namespaces
from tests.old_kernel import refusing_newer_calls
from tests.sim.tools import NodeTools

pytest_plugins = ["tests.agent.fixtures"]
pytestmark = pytest.mark.parametrize("refusal", [errno.ENOSYS, errno.EPERM], ids=errno.errorcode.get)


@needs_namespaces
def test_links_resolve_inside_a_container(node, refusal):
    node.logs.mkdir()
    node.start(preexec_fn=refusing_newer_calls(refusal))
    rank = node.rank(node.logs / "link/up/root", prefix=CONTAINER)
    rank.run(f"mount -t tmpfs none {node.logs}; cd {node.logs}; mkdir -p a/b real; ln -s {node.logs}/a/b link;"
             "ln -s ./../../real a/b/up; ln -s loop loop")
    looping = node.rank(node.logs / "loop", prefix=["nsenter", "--mount=" + f"/proc/{rank.process.pid}/ns/mnt"])
    rank.log_inside("behind links")
    node.receiver.wait("error", "behind links")
    assert not node.receiver.find("start", pid=looping.pid)


@needs_namespaces
@pytest.mark.parametrize("way_up", ["", "/proc/1/root", "../" * 30], ids=["absolute", "proc", "relative"])
def test_a_link_does_not_lead_out_of_a_container(node, refusal, way_up):
    """Inside, the link's target is the container's own folder. The node has another of that name."""
    target = node.logs / "target"
    target.mkdir(parents=True)
    node.start(preexec_fn=refusing_newer_calls(refusal))
    rank = node.rank(node.logs / "link", prefix=[*CONTAINER, "--mount-proc"])
    append(target / rank.plog().relative_to(rank.root), error_line(rank.pid, "of the node"))
    rank.run(f"mount -t tmpfs none {node.logs}; mkdir {target}; ln -s {way_up}{target} {node.logs}/link")
    rank.log_inside("of the container")
    if way_up != "/proc/1/root":
        node.receiver.wait("error", "of the container")
    later = node.rank(node.logs / "later")
    later.log("afterwards")
    error = node.receiver.wait("error", "afterwards")
    later.exit()
    node.receiver.wait("exit", process=error.process)
    assert not node.receiver.find("error", "of the node")


def test_ranks_consoles_exits_and_the_driver_are_followed(node, refusal):
    tools = NodeTools(node.folder / "tools", devices=2, library=True)
    tools.set("1.health", "80E01801")
    node.start(*tools.agent_flags(), preexec_fn=refusing_newer_calls(refusal))
    with (node.folder / "train.log").open("w") as console:
        rank = node.rank(options={"stdout": console})
    rank.log("hello")
    start = node.receiver.wait("start")
    rank.run(f"echo {FAULT}")
    assert node.receiver.wait("fault", source="TrainLog").process == start.process
    rank.exit()
    assert node.receiver.wait("exit").process == start.process
    assert node.receiver.wait("fault", device=1).fault.code == "0x80E01801"
