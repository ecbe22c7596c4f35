"""Alerts through Debian's Prometheus Alertmanager, with the manual's routes, to its webhook receivers."""
import contextlib
import datetime
import json
import re
import signal
import sqlite3
import urllib.request

import pytest

from tests.cluster import Cluster, Daemon, free_ports, wait_for
from tests.faults import port_changes
from tests.manual import examples
from tests.webhook import Webhook
from tests.wire import Peer, event, now_us, rank_starts

REMINDER_S = 60


class Alertmanager(Daemon):
    def __init__(self, folder, pager):
        address = f"127.0.0.1:{free_ports(1)[0]}"
        self.url = f"http://{address}"
        [example] = examples("alerts.md", "Alertmanager", "yaml")
        config = folder / "alertmanager.yml"
        config.write_text(example.replace("https://pager.example.com", pager.url))
        super().__init__(["prometheus-alertmanager", f"--config.file={config}", f"--storage.path={folder / 'data'}",
                          f"--web.listen-address={address}", "--cluster.listen-address="], folder / "alertmanager.log")

    def start(self):
        super().start()
        self.wait_for(lambda: self.active() is not None, "Alertmanager")

    def active(self):
        """None while it is not listening."""
        try:
            with urllib.request.urlopen(f"{self.url}/api/v2/alerts") as answer:
                return json.load(answer)
        except OSError:
            return None

    def active_nodes(self):
        return sorted(alert["labels"].get("node", "none") for alert in self.active())


@pytest.fixture
def pager():
    with Webhook() as receiver:
        yield receiver


@pytest.fixture
def manager(tmp_path, pager):
    running = Alertmanager(tmp_path, pager)
    yield running
    running.stop()


@pytest.fixture
def cluster(tmp_path, manager):
    with Cluster(tmp_path, "--alertmanager", manager.url) as running:
        yield running


def notified(pager, receiver, status="firing", **labels):
    """The alerts with that status and those labels that a receiver has been sent."""
    return [alert for post in pager.taken(receiver=receiver) for alert in post.body["alerts"]
            if alert["status"] == status and labels.items() <= alert["labels"].items()]


def test_an_incident_is_one_alert_that_is_updated_repeated_and_resolved(cluster, manager, pager):
    peer = Peer(cluster)
    port_changes(peer, 3, up=False)
    [alert] = pager.wait(receiver="on-call").body["alerts"]
    incident = cluster.json("alerts")[0]["id"]
    assert {"alertname": "FaultdFault", "severity": "critical", "incident": incident, "node": "node-a",
            "verdict": "confirmed", "action": "check-network", "blame": "network"}.items() <= alert["labels"].items()
    pager.wait(receiver="hardware")
    assert alert["annotations"]["devices"] == "node-a device-3"
    assert alert["generatorURL"] == f"{cluster.server}/#/device/node-a/3"

    cluster.fdctl("alerts", "ack", incident)
    wait_for(lambda: "acknowledged_by" in manager.active()[0]["annotations"], "the update")
    assert [active["labels"] for active in manager.active()] == [alert["labels"]]

    # It forgets every alert when it restarts.
    manager.stop()
    manager.start()
    wait_for(manager.active, "the reminder", 2 * REMINDER_S)

    port_changes(peer, 3, up=True)
    assert pager.wait(receiver="on-call", status="resolved").body["commonAnnotations"]["resolution"] == "cleared"
    assert manager.active() == []
    assert "alertmanager-1: ok" in cluster.fdctl("alerts", "test").stdout
    assert manager.active()[0]["labels"]["alertname"] == "FaultdTest"


@pytest.mark.parametrize("outage", [False, True])
def test_a_changed_verdict_reaches_people_and_replaces_the_old_one(cluster, manager, pager, outage):
    prompt, late = Peer(cluster, "rack7-1"), Peer(cluster, "rack8-1")
    owned = event(job="81234", process="p0", pid=100, device=0, start={"uid": 1000, "owner": "team-a"})
    prompt.send(owned, *rank_starts("81234", 0, 3)[1:], *rank_starts("81234", 2, 3))
    late.send(*rank_starts("81234", 1, 3))
    crash = event(job="81234", process="p1", exit={"status": -1, "signal": signal.SIGSEGV})
    killed = {"status": -1, "signal": signal.SIGKILL}
    prompt.send(event(job="81234", process="p0", time_us=now_us() + 800_000, exit=killed))
    for receiver in ("on-call", "rack7", "team-a", "launch"):
        wait_for(lambda: notified(pager, receiver, node="rack7-1", job="81234"), f"the first verdict at {receiver}")

    if outage:
        # It keeps its alerts, and the request that it has yet to read.
        manager.process.send_signal(signal.SIGSTOP)
    try:
        late.send(crash)
        wait_for(lambda: cluster.json("alerts")[0]["devices"] == ["rack8-1 device-1"], "the new verdict")
        if outage:
            cluster.aggregator.stop(signal.SIGKILL)
            cluster.start_aggregator()
    finally:
        manager.process.send_signal(signal.SIGCONT)

    for receiver in ("job-errors", "team-a", "launch"):
        [alert, *_] = wait_for(lambda: notified(pager, receiver, node="rack8-1"), f"the new verdict at {receiver}")
        assert "signal 11" in alert["annotations"]["summary"]
        assert not pager.taken(receiver=receiver, status="resolved")
    told = pager.wait(receiver="rack7", status="resolved").body["commonAnnotations"]
    assert told["resolution"] == "superseded" and re.match("Not over.*rack8-1", told["summary"])
    assert manager.active_nodes() == ["rack8-1"] and not pager.taken(receiver="hardware")


def restart_with_incident(cluster, nodes, **members):
    """Stores a firing incident of a job that has just ended."""
    now = datetime.datetime.now(datetime.timezone.utc).isoformat()
    incident = {"id": "stored", "status": "firing", "severity": "critical", "job": "j", "job_key": 999, "attempt": 1,
                "summary": "It broke.", "verdict": "confirmed", "action": "drain-node", "reason": "own-fault",
                "places": [{"name": f"{node} device-0", "node": node, "device": 0} for node in nodes],
                "opened": now, "job_ended": now, "revision": 1, "told_revision": 1, "told_firing": True, **members}
    cluster.aggregator.stop()
    with contextlib.closing(sqlite3.connect(cluster.state_dir / "faultd.db")) as database, database:
        database.execute("INSERT INTO incidents (id, resolved_us, json) VALUES ('stored', 0, ?)",
                         [json.dumps(incident)])
    cluster.start_aggregator()


def test_a_finding_on_several_nodes_is_routed_by_node_owner_and_blame(cluster, manager, pager):
    nodes = ["rack8-1", "rack7-1", "rack7-2"]
    restart_with_incident(cluster, nodes, blame="device", owner="team-a")
    for receiver in ("on-call", "hardware", "team-a"):
        wait_for(lambda: all(notified(pager, receiver, node=node) for node in nodes), receiver)
    wait_for(lambda: notified(pager, "rack7", node="rack7-1") and notified(pager, "rack7", node="rack7-2"), "rack7")

    cluster.fdctl("alerts", "ack", "stored")
    pager.wait(receiver="rack7", status="resolved")
    assert manager.active() == []
    assert not notified(pager, "rack7", node="rack8-1") and not pager.taken(receiver="launch")


def test_an_error_of_the_job_goes_to_its_owner_and_pages_nobody(cluster, manager, pager):
    restart_with_incident(cluster, ["rack7-1"], blame="job", action="fix-job", owner="team-a")
    for receiver in ("team-a", "job-errors"):
        wait_for(lambda: notified(pager, receiver, alertname="FaultdFault", severity="warning"), receiver)
    [alert] = manager.active()
    assert sorted(receiver["name"] for receiver in alert["receivers"]) == ["job-errors", "team-a"]


def test_an_alert_that_the_first_release_sent_gives_way_to_one_with_all_labels(cluster, manager, pager):
    old = [{"labels": {"alertname": "FaultdFault", "severity": "critical", "incident": "stored"},
            "startsAt": "2020-01-01T00:00:00Z", "endsAt": "2100-01-01T00:00:00Z"}]
    urllib.request.urlopen(urllib.request.Request(f"{manager.url}/api/v2/alerts", json.dumps(old).encode(),
                                                  {"Content-Type": "application/json"})).close()
    pager.wait(receiver="on-call")
    restart_with_incident(cluster, ["rack7-1"])
    wait_for(lambda: notified(pager, "on-call", node="rack7-1"), "the new alert")
    assert manager.active_nodes() == ["rack7-1"] and not pager.taken(status="resolved")
