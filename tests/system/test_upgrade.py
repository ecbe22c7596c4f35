"""What the first release stored opens whole, and its agent and fdctl work with today's aggregator.

That release is built from the project's history, and writes the files itself.
"""
import json
import random
import shutil
import signal
import subprocess

import pytest

from tests import cluster as clusters
from tests import damage
from tests.agent.node import Rank, append
from tests.cluster import BUILD, PROGRAMS, SOURCE, Cluster, wait_for
from tests.sim.live import FD_SIM, SimulatedServers
from tests.webhook import Webhook

RELEASE = "fd7dcc5"
CULPRIT, DEVICE = 11, "worker-1 device-3"


class Installation:
    """The programs that a cluster starts. Each is the release's until it is upgraded."""

    def __init__(self, folder, released):
        self.folder, self.released = folder, released
        for name in "fd-agent", "fd-aggregator", "fdctl":
            (folder / name).symlink_to(released / name)

    def upgrade(self, *names):
        for name in names:
            (self.folder / name).unlink()
            (self.folder / name).symlink_to(PROGRAMS.resolve() / name)

    def fdctl(self, *arguments):
        done = subprocess.run([self.folder / "fdctl", *map(str, arguments)], capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stderr
        return done.stdout


@pytest.fixture(scope="session")
def released():
    if subprocess.run(["git", "-C", SOURCE, "cat-file", "-e", RELEASE], capture_output=True).returncode:
        pytest.skip(f"needs a git checkout whose history has {RELEASE}")
    fdctl = BUILD.resolve() / f"releases/{RELEASE}/build/bin/fdctl"
    subprocess.run(["make", "-C", SOURCE, f"BUILD={BUILD.resolve()}", fdctl], check=True)
    return fdctl.parent


@pytest.fixture
def programs(released, tmp_path_factory, monkeypatch):
    installation = Installation(tmp_path_factory.mktemp("bin"), released)
    monkeypatch.setattr(clusters, "PROGRAMS", installation.folder)
    return installation


class Servers(SimulatedServers):
    """With only the flags that the release knows."""

    def __init__(self, cluster):
        self.count, self.logs, self.tools = 2, cluster.folder / "logs", cluster.folder / "tools"
        for node in "worker-0", "worker-1":
            cluster.start_agent(node, "--plog-dir", self.logs / node, "--hccn-tool=/nowhere", "--npu-smi=/nowhere")


def write_logs(folder, scenario, *flags):
    """Returns the planted culprits."""
    planted = subprocess.check_output([FD_SIM, "write", scenario, "--servers=3", "-o", folder, *map(str, flags)])
    return json.loads(planted)["attempts"][-1]["culprits"]


def blamed(report):
    return [device for finding in report["Verdict"]["findings"] for device in finding["devices"]]


def blames_culprit(cluster, job):
    return cluster.job(job) and blamed(cluster.json("report", job)) == [DEVICE]


def assert_contains(new, old, path="$"):
    """Later releases add keys, and change none."""
    if isinstance(old, dict):
        for key in old:
            assert key in new, f"{path}.{key} is gone"
            assert_contains(new[key], old[key], f"{path}.{key}")
    elif isinstance(old, list):
        assert len(new) == len(old), path
        for index, (now, before) in enumerate(zip(new, old)):
            assert_contains(now, before, f"{path}[{index}]")
    else:
        assert new == old, path


def record(cluster):
    """All that is stored about the ended job."""
    return {"report": cluster.json("report", "past", "--revision", 1), "events": cluster.json("events", "past"),
            "job": cluster.job("past"), "silences": cluster.json("alerts", "silences"),
            "alerts": [{key: alert[key] for key in ("id", "devices", "opened", "acknowledged", "acknowledged_by")}
                       for alert in cluster.json("alerts") if alert["job"] == "past"],
            "nodes": [node["name"] for node in cluster.json("nodes")]}


@pytest.mark.parametrize("secure, stop", [(False, signal.SIGKILL), (True, signal.SIGTERM)])
def test_the_aggregator_is_upgraded_under_running_jobs_and_old_agents(programs, tmp_path, secure, stop):
    with Webhook() as webhook, Cluster(tmp_path, "--webhook", webhook.url, secure=secure) as cluster:
        write_logs(tmp_path / "past", "ai-core-fault")
        cluster.replay("worker-1", tmp_path / "past/worker-1", "past")
        servers = Servers(cluster)
        cluster.fdctl("alerts", "silence", "--node", "worker-0", "--for", "4h")
        revoked = cluster.agent_command("gone", "--replay", tmp_path / "past/worker-0", "--job", "past")
        if secure:
            cluster.fdctl("enroll", "--revoke", "gone")
        with servers.running("running", "rank-killed", "--culprit", CULPRIT, "--exec-timeout", 900, "--warm-up", 1):
            cluster.fdctl("alerts", "ack", webhook.wait(job="running").body["id"])
            before, events = record(cluster), cluster.json("events", "running")
            cluster.fdctl("backup", tmp_path / "backup.db")
            cluster.aggregator.stop(stop)
            programs.upgrade("fd-aggregator")
            cluster.start_aggregator()
            assert_contains(record(cluster), before)
            assert_contains(cluster.json("events", "running")[:len(events)], events)
            assert blames_culprit(cluster, "running") and cluster.job("running")["state"] == "running"
            alert, = (alert for alert in cluster.json("alerts") if alert["job"] == "running")
            assert alert["acknowledged"]
        report = cluster.final_report("running")
        assert blamed(report) == [DEVICE] and "aggregator" not in str(report["Verdict"]["gaps"])
        if secure:
            assert "was revoked" in subprocess.run(revoked, capture_output=True, text=True, timeout=60).stderr
        cluster.aggregator.stop()
        damage.delete(cluster.state_dir / "faultd.db", None)
        shutil.copy(tmp_path / "backup.db", cluster.state_dir / "faultd.db")
        programs.upgrade("fdctl")
        cluster.start_aggregator()
        assert_contains(record(cluster), before)


def test_the_old_agent_and_fdctl_work_with_todays_aggregator(programs, tmp_path):
    programs.upgrade("fd-aggregator")
    with Webhook() as webhook, Cluster(tmp_path, "--webhook", webhook.url, secure=True) as cluster:
        servers = Servers(cluster)
        assert subprocess.run(cluster.agent_command("worker-0", "--check"), capture_output=True, text=True,
                              timeout=60).stdout.count(cluster.agent_url)
        with servers.running("job", "rank-killed", "--culprit", CULPRIT, "--exec-timeout", 900, "--warm-up", 1):
            alert = webhook.wait(job="job").body["id"]
            for command, shown in (("jobs", "job"), ("jobs --running", DEVICE), ("nodes", "worker-1"),
                                   ("report job", DEVICE), ("report job --attempt 1 -p", DEVICE),
                                   ("events job", "exit"), ("alerts --firing", alert), (f"alerts ack {alert}", ""),
                                   ("alerts silence --job job --for 1h", ""), ("alerts silences", "job"),
                                   ("alerts unsilence --job job", ""), ("alerts sinks", "webhook"), ("alerts test", ""),
                                   ("job end job", ""), ("report job --wait 60", DEVICE),
                                   (f"report job --html {tmp_path}/report.html", ""),
                                   (f"bundle job -o {tmp_path}/bundle.tar.gz", ""), (f"backup {tmp_path}/copy.db", "")):
                assert shown in cluster.fdctl(*command.split()).stdout, command
            cluster.fdctl("report", "job", "--fail-on-fault", status=3)
            assert json.loads(cluster.fdctl("check", "bandwidth", "--json", status=None).stdout)
        assert DEVICE in (tmp_path / "report.html").read_text()


def test_a_spool_with_a_backlog_is_delivered_whole_and_once(programs, tmp_path):
    programs.upgrade("fd-aggregator", "fdctl")
    with Cluster(tmp_path) as cluster:
        agent = cluster.start_agent("n0", "--plog-dir", tmp_path)
        alive, dead = (Rank(tmp_path / "logs", {}, ()) for _ in range(2))

        def lines():
            events = cluster.json("events", "job-a") if cluster.job("job-a") else []
            return sorted(item["text"].rsplit("]", 1)[1] for item in events if item["type"] == "error")
        alive.log("acknowledged")
        dead.log("acknowledged too")
        wait_for(lambda: len(lines()) == 2, "the first lines")
        cluster.aggregator.stop()
        alive.log("in the backlog")
        wait_for(lambda: b"in the backlog" in (tmp_path / "agent-n0/spool.db-wal").read_bytes(), "the backlog")
        agent.stop(signal.SIGKILL)
        dead.log("unread")
        dead.exit()
        programs.upgrade("fd-agent")
        cluster.start_aggregator()
        agent.start()
        wait_for(lambda: "exit" in [item["type"] for item in cluster.json("events", "job-a")], "the exit")
        assert lines() == ["acknowledged", "acknowledged too", "in the backlog", "unread"]
        assert "spool" not in str(cluster.json("report", "job-a")["Verdict"]["gaps"])

        # That release kept nothing of what it had sent, so a running rank is read again.
        cluster.aggregator.stop(signal.SIGKILL)
        damage.cut_to_nothing(cluster.state_dir / "faultd.db", random.Random(0))
        cluster.start_aggregator()
        wait_for(lambda: "acknowledged" in lines(), "the first line again")
        alive.exit()
        verdict = cluster.final_report("job-a")["Verdict"]
        assert verdict["state"] != "healthy" and "no longer has" in str(verdict["gaps"])


@pytest.mark.parametrize("scenario", ["ai-core-fault", "host-hang", "port-down", "tls-differs", "wrong-operator"])
def test_parsed_folders_give_the_same_culprit(programs, tmp_path, scenario):
    culprits = write_logs(tmp_path / "logs", scenario)
    for server in (tmp_path / "logs").iterdir():
        programs.fdctl("parse", "-i", server, "-o", tmp_path / "parsed" / server.name)
    shutil.rmtree(tmp_path / "logs")
    old = json.loads(programs.fdctl("diag", "-i", tmp_path / "parsed", "-o", tmp_path / "out", "--json"))
    programs.upgrade("fdctl")
    new = json.loads(programs.fdctl("diag", "-i", tmp_path / "parsed", "--json"))
    assert blamed(new) == blamed(old) == culprits
    assert (new["Verdict"]["ranks"], new["Verdict"]["gaps"]) == (24, [])
    assert {fault["code"] for fault in new["Knowledge_Graph"]["fault"]} >= {
        fault["code"] for fault in old["Knowledge_Graph"]["fault"]} - {"NORMAL_OR_UNSUPPORTED"}


def test_custom_entities_and_settings_still_apply(programs, tmp_path, monkeypatch):
    entity = {"attribute.class": "Software", "attribute.component": "Feeder", "attribute.module": "Queue",
              "attribute.cause_en": "Queue closed", "attribute.cause_zh": "队列已关闭",
              "attribute.description_en": "The queue ended early.", "attribute.suggestion_en": ["Restart the feeder."],
              "source_file": "TrainLog", "regex.in": ["queue", "closed"], "rule": [{"dst_code": "AISW_CANN_HCCL_027"}]}
    (tmp_path / "entity.json").write_text(json.dumps({"FEEDER_01": entity}))
    (tmp_path / "config.json").write_text(json.dumps({"train_log_size": 4096}))
    programs.fdctl("entity", "--update", tmp_path / "entity.json")
    programs.fdctl("blacklist", "--add", "harmless", "noise")
    programs.fdctl("config", "--update", tmp_path / "config.json")
    listings = ("blacklist", "--show"), ("config", "--show")
    before = [programs.fdctl(*listing) for listing in listings]
    shown = json.loads(programs.fdctl("entity", "--show", "FEEDER_01"))
    programs.upgrade("fdctl")
    assert [programs.fdctl(*listing) for listing in listings] == before
    assert_contains(json.loads(programs.fdctl("entity", "--show", "FEEDER_01")), shown)
    append(tmp_path / "logs/worker-0/train.log", "RuntimeError: the queue was closed\n")
    report = json.loads(programs.fdctl("diag", "-i", tmp_path / "logs", "--json"))
    assert report["Knowledge_Graph"]["fault"][0]["code"] == "FEEDER_01"
