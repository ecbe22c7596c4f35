"""Causes of slowness, planted in the stand-in tools and the ranks of three live nodes."""
import contextlib
import itertools
import os
import subprocess

import pytest

from tests.cluster import Cluster, wait_for
from tests.sim.tools import NodeTools

NODES = ["n0", "n1", "n2"]
FRAMES_PER_S = 1_000_000
NEED_SAVED_RUNS = {"peak-bandwidth", "slow-server", "spine-port"}
RANK = """mkdir -p "$ASCEND_PROCESS_LOG_PATH/run/plog"
echo "[INFO] HCCL($$,test):$(date +%F-%T).000.000 [op.cc:1] started" > "$ASCEND_PROCESS_LOG_PATH/run/plog/plog-$$_1.log"
read -r _ || true"""


class Servers:
    """Nodes with two busy devices each. Whatever is planted goes on n1."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.job_ids = (f"job-{number}" for number in itertools.count())
        self.tools = {node: NodeTools(cluster.folder / f"tools-{node}", number, devices=2)
                      for number, node in enumerate(NODES)}
        for node, tools in self.tools.items():
            tools.traffic(0, FRAMES_PER_S, 1000)
            tools.traffic(1, FRAMES_PER_S, 1000)
            (cluster.folder / f"logs-{node}").mkdir()
            cluster.start_agent(node, "--plog-dir", cluster.folder / f"logs-{node}", *tools.agent_flags(),
                                "--metrics-interval=0.3", "--settings-interval=0.6", "--health-interval=0.6",
                                "--journal=none", "--messages=none", "--host-log-dir=none")

    @contextlib.contextmanager
    def planted(self, name, text):
        tools = self.tools["n1"]
        before = (tools.folder / name).read_text().rstrip() if (tools.folder / name).exists() else None
        tools.set(name, text(before) if callable(text) else text)
        try:
            yield
        finally:
            tools.unset(name) if before is None else tools.set(name, before)

    @contextlib.contextmanager
    def job(self, size="4G", **variables):
        job = next(self.job_ids)
        ranks = []
        for node in NODES:
            environment = {"PATH": os.environ["PATH"], "FD_JOB_ID": job, "HCCL_BUFFSIZE": "2048",
                           "ASCEND_PROCESS_LOG_PATH": str(self.cluster.folder / f"logs-{node}"),
                           **(variables if node == "n1" else {})}
            ranks.append(subprocess.Popen(["all_reduce_test", "-c", RANK, "-e", size if node == "n1" else "4G"],
                                          executable="/bin/sh", stdin=subprocess.PIPE,
                                          env={name: value for name, value in environment.items() if value}))
        try:
            wait_for(lambda: all(job in node["jobs"] for node in self.cluster.json("nodes")), "the job")
            yield job
        finally:
            for rank in ranks:
                rank.communicate()

    def expect(self, failures, *flags):
        """Waits until exactly these checks fail, on these nodes, and all others that can pass do."""
        seen = {}

        def matches():
            checks = self.cluster.json("check", "bandwidth", *flags)["checks"]
            seen.clear()
            seen.update({check["id"]: check["nodes"] if check["status"] == "fail" else check["status"]
                         for check in checks if check["status"] != "pass" and check["id"] not in NEED_SAVED_RUNS})
            return seen == failures
        with contextlib.suppress(TimeoutError):
            wait_for(matches, "the checks", 30)
        assert seen == failures


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("slow")) as cluster:
        yield Servers(cluster)


def test_a_healthy_cluster_passes(servers):
    with servers.job():
        servers.expect({})


@pytest.mark.parametrize("check, how", [
    ("hccl-buffsize", {"HCCL_BUFFSIZE": None}),
    ("test-size", {"size": "64M"}),
    ("profiling", {"PROFILING_MODE": "true"}),
    ("host-log-level", {"ASCEND_GLOBAL_LOG_LEVEL": "1"}),
])
def test_a_badly_started_rank_is_the_only_cause(servers, check, how):
    with servers.job(**how) as job:
        servers.expect({check: ["n1"]}, "--job", job)


@pytest.mark.parametrize("check, name, text", [
    ("device-log-level", "1.log_level", "debug"),
    ("hccn-conf", "hccn.conf", lambda text: text.replace("mtu_1=8192", "mtu_1=1500")),
    ("addresses", "1.ip", "198.18.1.1"),
    ("link-speed", "0.speed", 100000),
    ("tls", "0.tls", 1),
    ("driver-version", "driver", "23.0.7"),
    ("udp-port", "1.udp", "unset"),
])
def test_a_wrong_setting_is_the_only_cause(servers, check, name, text):
    with servers.planted(name, text), servers.job():
        servers.expect({check: ["n1"]})


@pytest.mark.parametrize("check, frames_per_s, pauses_per_s", [
    ("traffic-balance", FRAMES_PER_S // 4, 0),
    ("pfc", FRAMES_PER_S, 20_000),
])
def test_bad_traffic_is_the_only_cause(servers, check, frames_per_s, pauses_per_s):
    servers.tools["n1"].traffic(1, frames_per_s, pauses_per_s)
    with servers.job() as job:
        servers.expect({check: ["n1"]}, "--job", job)
    servers.tools["n1"].traffic(1, FRAMES_PER_S, 1000)


def test_a_reading_that_is_missing_is_unknown(servers):
    with servers.planted("0.speed", "Unknown!"), servers.planted("1.log_level", "?"), servers.job() as job:
        servers.expect({"link-speed": "unknown", "device-log-level": "unknown"}, "--job", job)
        table = servers.cluster.fdctl("check", "bandwidth", "--job", job).stdout
    assert "No reading from  n1" in table and max(map(len, table.splitlines())) <= 80


def test_the_report_names_a_hot_card_and_a_congested_port_while_they_last(servers):
    servers.tools["n2"].traffic(0, FRAMES_PER_S, 40_000)
    with servers.planted("1.clock", "1100 95 108"), servers.job() as job:
        def both_found():
            report = servers.cluster.json("report", job, "-p")
            faults = [report[section]["fault"][0] for section in ("Node_Anomaly", "Net_Congestion")]
            return all("fault_details" in fault for fault in faults) and faults
        clock, congestion = wait_for(both_found, "the findings")
        table = servers.cluster.fdctl("report", job, "-p", "--full").stdout
    servers.tools["n2"].traffic(0, FRAMES_PER_S, 1000)
    assert clock["code"] == "NODE_RES_ABNORMAL_02"
    assert [(detail["device"], detail["lasting"]) for detail in clock["fault_details"]] == [(["n1", 1], True)]
    assert [(detail["worker"], detail["device_list"]) for detail in congestion["fault_details"]] == [
        ("n2", ["device-0"])]
    assert "1100 of 1800 MHz" in table and "1 on leaf-1" in table


def test_an_unknown_job_is_an_error(servers):
    assert "unknown job" in servers.cluster.fdctl("check", "bandwidth", "--job", "nope", status=1).stderr
