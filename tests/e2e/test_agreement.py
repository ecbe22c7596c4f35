"""Live, replayed and offline give one verdict for the same logs."""
import json
import subprocess
from datetime import datetime

import pytest

from tests.agent.node import Rank, append
from tests.cluster import Cluster, wait_for
from tests.sim.live import FD_SIM, SimulatedServers
from tests.sim.tools import NodeTools

KERNEL_FAULT = "Aicore kernel execute failed, device_id=1, stream_id=2, fault kernel_name=MatMul_35, hash=5."
LAST_ERROR = "Aicpu kernel execute failed, device_id=1, stream_id=2, task_id=9."
HARMLESS = ("Get a block from the existing pool failed. Try to free cached blocks and reallocate. This error log can "
            "be ignored.")


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path) as running:
        yield running


def verdicts(report_on):
    """State, reason, action and culprits of each attempt. `report_on` takes the flags that choose one."""
    count = len(report_on()["Verdict"]["attempts"])
    each = [report_on("--attempt", number + 1)["Verdict"] for number in range(count)]
    return [(verdict["state"], verdict["reason"], verdict["action"],
             [device for finding in verdict["findings"] for device in finding["devices"]]) for verdict in each]


def offline(cluster, logs):
    return verdicts(lambda *flags: cluster.json("diag", "-i", logs, *flags))


def aggregated(cluster, job):
    return verdicts(lambda *flags: cluster.final_report(job, *flags))


def replayed(cluster, logs):
    for server in sorted(logs.iterdir()):
        cluster.replay(server.name, server, "replayed")
    return aggregated(cluster, "replayed")


def stop_agents(cluster):
    """A node's name is taken while its agent runs."""
    while cluster.agents:
        cluster.agents.popitem()[1].stop()


def say(rank, level, *messages):
    stamp = f"{datetime.now():%F-%T.%f}"
    header = f"[{level}] HCCL({rank.pid},python3):{stamp[:-3]}.{stamp[-3:]} [op_base.cc:811] [{rank.pid}]"
    path = rank.plog(folder="debug/plog" if level == "ERROR" else "run/plog")
    append(path, "".join(f"{header}{message}\n" for message in messages))


def test_a_recovery_after_a_flood_of_harmless_lines_is_seen(cluster):
    logs = cluster.folder / "logs"
    tools = NodeTools(cluster.folder / "tools", 0)
    cluster.start_agent("worker-0", "--plog-dir", logs, "--messages=none", *tools.agent_flags())
    rank = Rank(logs / "worker-0/process_log", {}, ())
    try:
        say(rank, "INFO", "hcclCommInitInfo:commId[c], rank[0], totalRanks[1], serverId[10.0.0.1%eth0], deviceType[2],"
            "logicDevId[1], identifier[group_name_0]")
        say(rank, "ERROR", KERNEL_FAULT, *[HARMLESS] * 10_050, LAST_ERROR)
        wait_for(lambda: LAST_ERROR in cluster.fdctl("events", "job-a", "--json", status=None).stdout, "the flood")
        say(rank, "INFO", "HcclCommResume:success, take time:[5210]us, comm[group_name_0]")
        say(rank, "INFO", "op_base comm destroy complete, take time [80819]us, group[group_name_0]")
    finally:
        rank.exit()
    live = aggregated(cluster, "job-a")
    assert [(state, culprits) for state, _, _, culprits in live] == [("confirmed", ["worker-0 device-1"]),
                                                                     ("healthy", [])]
    assert cluster.final_report("job-a")["Verdict"]["gaps"] == []
    stop_agents(cluster)
    assert live == offline(cluster, logs) == replayed(cluster, logs)


def test_a_simulated_job_has_one_verdict_all_three_ways(cluster):
    servers = SimulatedServers(cluster, count=2)
    planted = servers.run("job", "count-differs", "--speed", 40)
    live = aggregated(cluster, "job")
    assert live[0][3] == planted["culprits"]
    stop_agents(cluster)
    assert live == offline(cluster, servers.logs) == replayed(cluster, servers.logs)


@pytest.mark.parametrize("scenario", ["restart-beside-healthy-job --seed 23", "out-of-memory --forked",
                                      "host-hang --rotate-bytes 4000", "clean-end --dialect G2"])
def test_a_replay_has_the_verdict_of_fdctl_diag(cluster, scenario):
    logs = cluster.folder / "logs"
    written = subprocess.run([FD_SIM, "write", *scenario.split(), "--servers=2", "-o", logs], stdout=subprocess.PIPE,
                             check=True)
    planted = [attempt["culprits"] for attempt in json.loads(written.stdout)["attempts"] if attempt["job"] == "sim-job"]
    expected = offline(cluster, logs)
    assert [culprits for *_, culprits in expected] == planted
    assert replayed(cluster, logs) == expected
