"""Where the agent may touch the driver, and what people are told where it may not or is refused."""
import re

import pytest

from tests.agent.node import needs_namespaces
from tests.cluster import Cluster, Daemon, wait_for
from tests.private_root import output_of
from tests.sim.live import SimulatedServers
from tests.sim.tools import NodeTools

FEW_CAPABILITIES = ["setpriv", "--bounding-set=-all,+dac_read_search,+dac_override,+sys_ptrace,+net_admin"]
PLAIN_CONTAINERS = {
    "it is not in the host's mount namespace": ["unshare", "--mount", *FEW_CAPABILITIES],
    "it cannot see the host's pid 1": ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child", *FEW_CAPABILITIES],
    "it has a user namespace of its own": ["unshare", "--user", "--map-root-user", "--mount"],
}


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path) as cluster:
        yield cluster


def driver_gap(cluster, node="worker-0"):
    return (cluster.node(node) or {}).get("driver_gap")


def gaps_of(cluster, job):
    return [gap["reason"] for gap in cluster.final_report(job)["Verdict"]["gaps"]]


@needs_namespaces
@pytest.mark.parametrize("cause", PLAIN_CONTAINERS)
def test_in_a_plain_container_no_tool_is_run_and_no_library_loaded(cluster, cause):
    tools = NodeTools(cluster.folder / "tools", devices=2, library=True)
    command = [*PLAIN_CONTAINERS[cause], *cluster.agent_command("worker-0", *tools.agent_flags(), "--plog-dir",
                                                                cluster.folder / "logs")]
    agent = Daemon(command, cluster.folder / "agent.log")
    try:
        assert "plain container" in agent.wait_for(lambda: driver_gap(cluster), "the gap")
        assert "does not touch the NPU driver" in cluster.fdctl("nodes").stdout
        assert cause in agent.log()
        assert re.search(f"^warning +driver access .*{cause}", output_of(*command, "--check"), re.MULTILINE)
    finally:
        agent.process.kill()
        agent.process.wait()
    assert not tools.calls("")


@needs_namespaces
def test_jobs_get_the_gap_until_the_agent_has_moved_to_the_host(cluster):
    servers = SimulatedServers(cluster, 2, library=True)
    agent = cluster.agents["worker-0"]
    agent.stop()
    on_host = agent.command
    agent.command = ["unshare", "--mount", *FEW_CAPABILITIES, *on_host]
    agent.start()
    wait_for(lambda: driver_gap(cluster), "the gap")
    cluster.aggregator.stop()
    cluster.start_aggregator()
    servers.run("contained", "clean-end")
    assert gaps_of(cluster, "contained") == [driver_gap(cluster)]

    agent.stop()
    agent.command = [*FEW_CAPABILITIES, *on_host]
    agent.start()
    wait_for(lambda: driver_gap(cluster) is None and len(servers.nodes[0].calls("subscribed")) == 2, "the library")
    servers.run("on-host", "clean-end")
    assert gaps_of(cluster, "on-host") == []


def test_a_tool_that_is_refused_is_a_gap_and_blames_nothing(cluster):
    refusal = "dcmi module initialize failed. ret is -8005"
    servers = SimulatedServers(cluster, 2, agent_flags=["--health-interval=2"])
    tools = servers.nodes[0]
    tools.set("smi.fail", refusal)
    asked = len(tools.calls("npu-smi info\n"))
    wait_for(lambda: driver_gap(cluster) and len(tools.calls("npu-smi info\n")) > asked, "the refusals")
    servers.run("job", "clean-end")
    assert any(refusal in reason for reason in gaps_of(cluster, "job"))
    assert not cluster.final_report("job")["Verdict"]["findings"] and not cluster.node("worker-0")["fault"]
    tools.unset("smi.fail")
    wait_for(lambda: driver_gap(cluster) is None, "the gap to end")
