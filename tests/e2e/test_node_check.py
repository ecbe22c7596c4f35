"""`fdctl node check` and the Slurm script, with a real agent on the driver's stand-ins."""
import contextlib
import json
import os
import signal
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests import wire
from tests.cluster import PATIENCE_S, PROGRAMS, Cluster, wait_for
from tests.sim.tools import NodeTools

NODE = "worker-0"
HBM_ERROR = "80E01801"
TOPICS = ["health", "ecc", "links", "optics", "settings", "processes"]
SLURM_SCRIPT = Path(__file__).resolve().parents[2] / "deploy/slurm/check.sh"
# Frequent heartbeats, and no poll of its own that could see a change before the check does.
AGENT_FLAGS = ["--metrics-interval=0.2", "--link-interval=3600", "--health-interval=3600"]
both_sources = pytest.mark.parametrize("library", [True, False], ids=["library", "npu-smi"])


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path / "cluster") as running:
        yield running


@pytest.fixture(scope="module", autouse=True)
def check_of_silent_node(tmp_path_factory):
    """It waits for two heartbeats, so it runs beside the other tests."""
    with Cluster(tmp_path_factory.mktemp("silent")) as running, ThreadPoolExecutor() as pool:
        wire.Peer(running, NODE).send(takes_checks=True)
        yield pool.submit(running.fdctl, "node", "check", NODE, status=1)


def start_node(cluster, library=True, *flags, prepare=lambda tools: None):
    tools = NodeTools(cluster.folder / "tools", devices=4, dies=2, library=library)
    prepare(tools)
    cluster.start_agent(NODE, *tools.agent_flags(), *AGENT_FLAGS, f"--plog-dir={cluster.folder}/no-logs", *flags)
    return tools


def check(cluster, node=NODE, settle_s=30):
    request = urllib.request.Request(f"{cluster.server}/api/v1/nodes/{node}/check?settle={settle_s}", method="POST")
    with urllib.request.urlopen(request, timeout=PATIENCE_S) as answer:
        return json.load(answer)


def remarks(result):
    """(topic, status, device) of all that is not in order."""
    return {(topic["topic"], finding["status"], finding["device"])
            for topic in result["checks"] for finding in topic["findings"]}


@both_sources
def test_each_kind_of_fault_is_found_at_once_and_a_mended_node_passes(cluster, library):
    tools = start_node(cluster, library)
    passed = cluster.fdctl("node", "check", NODE).stdout.splitlines()
    assert [line.split() for line in passed[1:]] == [[topic, "ok"] for topic in TOPICS]

    tools.set("3.health", "40F84E00")
    tools.set("2.ecc", 2)
    tools.port(1, up=False, seconds_ago=100)
    tools.set("1.optical", "not present")
    tools.set("0.ip", "")
    tools.set("2.tls", 1)
    result = json.loads(cluster.fdctl("node", "check", NODE, "--json", status=3).stdout)
    assert remarks(result) == {("health", "fault", 3), ("ecc", "fault", 2), ("links", "fault", 1),
                               ("optics", "fault", 1), ("settings", "fault", 0), ("settings", "fault", 2)}
    assert result["summary"] == "device-3: Host lost the chip's heartbeat (0x40F84E00) (and 5 more)"
    ecc = cluster.fdctl("node", "check", NODE, status=3).stdout.splitlines()[2]
    assert "device-2: Uncorrectable HBM errors" in ecc and "On worker-0: Run `npu-smi info -t ecc -i 1`" in ecc

    for name in ("3.health", "2.ecc", "1.optical", "2.tls"):
        tools.unset(name)
    tools.port(1, up=True)
    tools.set("0.ip", tools.addresses[0])
    result = check(cluster)
    assert (result["result"], remarks(result)) == ("passed", set())


def test_a_healthy_node_passes_with_minor_alarms_unused_ports_and_no_optics(cluster):
    def prepare(tools):
        tools.set("board", "0x30")
        tools.set("0.optical", "not present")
        tools.set("1.health", "8C084E00")
        tools.set("2.no_history", "UP")
        tools.set("hccn.conf", "address_0=198.18.0.1")
        tools.set("3.ip", "")
        tools.set("3.no_history", "DOWN")
        tools.set("3.health", "81078603")

    tools = start_node(cluster, prepare=prepare)
    result = check(cluster)
    assert result["result"] == "passed"
    assert remarks(result) == {("health", "warning", 1), *(("optics", "not-read", device) for device in range(4))}

    tools.set("2.no_history", "DOWN")
    assert check(cluster)["summary"] == "device-2: its RoCE port is down"

    (tools.folder / "hccn_tool").unlink()
    result = check(cluster)
    assert result["result"] == "passed" and "cannot run" in result["checks"][2]["summary"]


def test_a_port_that_has_just_fallen_is_watched_and_checks_share_the_look(cluster):
    tools = start_node(cluster)
    check(cluster)
    before = len(tools.calls("-i 1 -link_stat"))
    tools.port(1, up=False)
    with ThreadPoolExecutor(20) as pool:
        results = [pool.submit(check, cluster) for _ in range(20)]
        wait_for(lambda: len(tools.calls("-i 1 -link_stat")) >= before + 2, "a second round")
        tools.port(1, up=True)
    assert {result.result()["result"] for result in results} == {"passed"}
    assert len(tools.calls("-i 1 -link_stat")) < before + 10


def test_what_hangs_or_cannot_be_read_is_no_pass(cluster):
    tools = start_node(cluster, True, "--tool-deadline=1")
    wait_for(lambda: check(cluster)["result"] == "passed", "a pass")
    tools.set("1.hang")
    tools.set("2.dcmi.get_device_health", "hang")
    tools.set("smi.fail", "dcmi module initialize failed. ret is -8005")
    result = json.loads(cluster.fdctl("node", "check", NODE, "--json", status=1).stdout)
    assert result["result"] == "unchecked"
    assert {"device-2: libdcmi.so: no answer within 1 s",
            "device-1: `hccn_tool -i 1 -link_stat -g` gave no answer within 1 s"} <= {
        finding["summary"] for topic in result["checks"] for finding in topic["findings"]}


def test_a_node_without_a_driver_is_unchecked(cluster):
    def remove_tools(tools):
        for name in ("npu-smi", "hccn_tool"):
            (tools.folder / name).unlink()

    start_node(cluster, False, prepare=remove_tools)
    result = check(cluster)
    assert result["result"] == "unchecked" and "npu-smi: no such file" in result["summary"]


def test_an_older_agent_and_an_unknown_node_are_unchecked_without_a_wait(tmp_path):
    with Cluster(tmp_path, secure=True) as cluster:
        wire.Peer(cluster, "old", cluster.fdctl("enroll", "old").stdout.strip()).send()
        cluster.environment["FD_TOKEN_FILE"] = str(cluster.trust_dir / "read.token")
        assert "older release" in cluster.fdctl("node", "check", "old", status=1).stdout
        assert "unknown node" in cluster.fdctl("node", "check", "nowhere", status=1).stderr


def test_a_stopping_aggregator_answers_those_who_wait(cluster):
    peer = wire.Peer(cluster, NODE)
    peer.send(takes_checks=True)
    with ThreadPoolExecutor() as pool:
        result = pool.submit(check, cluster)
        wait_for(lambda: peer.send(takes_checks=True).requests, "the request")
        assert cluster.aggregator.stop() == 0
    assert result.result()["summary"] == "the aggregator is stopping"


# Starts a child in one way, prints its pid, and stays until its input ends.
LAUNCHER = """
import os, subprocess, sys, time
how = sys.argv[1]
if how in ("fork", "daemon"):
    pid = os.fork()
    if not pid:
        how == "daemon" and os.setsid()
        time.sleep(600)
else:
    variables = {"torchrun": {"RANK": "0", "TORCHELASTIC_RUN_ID": "r"}, "msrun": {"RANK_ID": "0", "MS_NODE_ID": "0"},
                 "nohup": {}, "slurm": {"SLURM_JOB_ID": "77"}}
    pid = subprocess.Popen(["/bin/sleep", "600"], env=variables[how]).pid
print(pid, flush=True)
sys.stdin.read()
"""


@both_sources
def test_only_a_process_that_has_outlived_its_job_is_a_leftover(cluster, library):
    tools = start_node(cluster, library)

    def leftovers():
        result = check(cluster, settle_s=0)
        return {finding["pid"]: finding["summary"].split(") ")[-1] for finding in result["checks"][5]["findings"]}

    with contextlib.ExitStack() as stack:
        launchers, pids = {}, {}
        for how in ("torchrun", "fork", "msrun", "nohup", "daemon", "slurm"):
            launchers[how] = stack.enter_context(subprocess.Popen(
                [sys.executable, "-S", "-c", LAUNCHER, how], stdin=subprocess.PIPE, stdout=subprocess.PIPE))
            pids[how] = int(launchers[how].stdout.readline())
            stack.callback(os.kill, pids[how], signal.SIGKILL)
        zombie = stack.enter_context(subprocess.Popen(["/bin/sleep", "600"]))
        stack.callback(zombie.kill)
        tools.set("3.pids", " ".join(map(str, [*pids.values(), zombie.pid])))
        # A new agent reads every process before it reports; a running one may not have got to the latest yet.
        cluster.agents[NODE].stop()
        cluster.agents[NODE].start()
        assert leftovers() == {}

        for launcher in launchers.values():
            launcher.kill()
            launcher.wait()
        zombie.kill()
        wire.Peer(cluster, "other").send(*wire.rank_starts("77", 0, 1))
        cluster.fdctl("job", "end", "77")
        assert leftovers() == {
            pids["torchrun"]: "holds the device, though its launcher has exited",
            pids["fork"]: "holds the device, though its launcher has exited",
            pids["slurm"]: "holds the device, though job 77 has ended",
            zombie.pid: "is exiting, and still holds the device",
        }
    tools.unset("3.pids")
    assert check(cluster)["result"] == "passed"


def test_the_slurm_script_acts_only_on_a_fault(cluster, tmp_path):
    tools = start_node(cluster)
    commands, drains = tmp_path / "bin", tmp_path / "drains"
    commands.mkdir()
    for name, text in {"sinfo": 'echo "$REASON"', "scontrol": f'printf "%s\\n" "$@" >>{drains}', "logger": ":"}.items():
        (commands / name).write_text(f"#!/bin/sh\n{text}\n")
        (commands / name).chmod(0o755)

    def run(**variables):
        environment = {**cluster.environment, "FD_PATH": f"{commands}:{PROGRAMS.resolve()}", "SLURMD_NODENAME": "n1",
                       "FD_NODE": NODE, "REASON": "none", **variables}
        return subprocess.run([SLURM_SCRIPT], env=environment, timeout=PATIENCE_S).returncode

    assert run() == 0
    tools.set("3.health", HBM_ERROR)
    assert run(SLURM_SCRIPT_CONTEXT="prolog_slurmd") == 1
    assert run(REASON="new disks") == 0
    assert not drains.exists()
    assert run() == 0
    cluster.agents.pop(NODE).stop()
    cluster.aggregator.stop()
    assert run() == run(SLURM_SCRIPT_CONTEXT="prolog_slurmd") == 0
    assert drains.read_text().splitlines() == [
        "update", "NodeName=n1", "State=DRAIN",
        "Reason=faultd-check: device-3: Uncorrectable HBM ECC error (0x80E01801)"]


def test_a_silent_node_is_unchecked(check_of_silent_node):
    assert check_of_silent_node.result().stdout.startswith("worker-0 unchecked: its agent is silent")
