"""The life cycle, "would have" and the fleet's record, through fdctl and the API of a real aggregator."""
import csv
import io
import json
import signal
import urllib.error
import urllib.request

import pytest

from tests.cluster import Cluster, wait_for
from tests.faults import ecc_alarm, past_attempt, past_job
from tests.old_database import downgrade
from tests.webhook import Webhook
from tests.wire import Peer, event, rank_exits, rank_starts


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("fleet"), "--act-max-out", 100, "--act-max-rate", 100) as running:
        yield running


def get(cluster, path):
    try:
        with urllib.request.urlopen(cluster.server + path) as answer:
            return answer.status, answer.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def device(cluster, node, number):
    return next(each for each in cluster.json("node", "show", node)["devices"] if each["device"] == number)


def wait_for_service(cluster, node, service):
    wait_for(lambda: cluster.node(node)["service"] == service, f"{node} to be {service}")


def decisions(cluster, node):
    return [(each["action"], each["outcome"]) for each in reversed(cluster.json("actions")) if each["node"] == node]


def test_a_bad_card_shows_the_same_everywhere_until_it_is_replaced(cluster):
    peer = Peer(cluster, 'bad"card')
    peer.send(*[each for rank in range(4) for each in rank_starts("ecc", rank, 4)])
    peer.send(ecc_alarm(2), *[rank_exits("ecc", rank, signal=9) for rank in range(4)], ecc_alarm(2, cleared=True))
    assert cluster.final_report("ecc")["Verdict"]["blame"] == "device"
    card = device(cluster, peer.node, 2)
    assert (card["service"], card["state"], card["action"]) == ("out-of-service", "faulty", "drain-node")
    assert "HBM ECC" in card["fault"] and "out-of-service  --X" in cluster.fdctl("nodes").stdout
    brief, = json.loads(get(cluster, "/api/v1/nodes?brief=1&q=card")[1])["nodes"]
    assert brief["service"] == brief["devices"][0]["service"] == "out-of-service"
    _, metrics = get(cluster, "/metrics")
    assert r'faultd_device_service{node="bad\"card",device="2",service="out-of-service"} 1' in metrics
    wait_for(lambda: decisions(cluster, peer.node) == [("take-out", "would-have")], "the decision")
    assert "would have  take-out" in cluster.fdctl("actions").stdout

    assert "--force" in cluster.fdctl("node", "release", peer.node, status=1).stderr
    assert "no device 9" in cluster.fdctl("device", "replaced", peer.node, 9, status=1).stderr
    cluster.fdctl("device", "replaced", peer.node, "device-2")
    card = device(cluster, peer.node, 2)
    assert (card["service"], card["state"], card["blamed_in"]) == ("in-service", "idle", [])
    new, old = cluster.json("node", "show", peer.node)["records"]
    assert not new["failures"] and [(each["job"], each["source"]) for each in old["failures"]] == [("ecc", "driver")]
    wait_for(lambda: decisions(cluster, peer.node)[1:] == [("bring-back", "would-have")], "the way back")


def test_a_repeat_offender_shows_its_evidence_and_wrong_verdicts_stop_counting(cluster):
    peer = Peer(cluster, "repeats")
    for number in range(3):
        past_job(cluster, peer, f"again-{number}", hours_ago=10 - 2 * number, fault="FD_AICORE_HARDWARE")
    assert "device-1 is a repeat offender" in cluster.fdctl("nodes").stdout
    shown = cluster.fdctl("node", "show", "repeats").stdout
    assert "repeats is suspect" in shown and shown.count("line of again") == 3 and "job again-2, attempt 1" in shown

    cluster.fdctl("job", "wrong", "again-0", status=2)
    assert "no failed attempt 2" in cluster.fdctl("job", "wrong", "again-0", "--attempt=2", "--note=x", status=1).stderr
    for number in range(3):
        cluster.fdctl("job", "wrong", f"again-{number}", "--note", "a \x1b[31mtest")
    card = device(cluster, "repeats", 1)
    assert (card["service"], card["repeat_offender"], card["blamed_in"]) == ("in-service", False, [])
    assert cluster.job("again-0")["marked_wrong"][0]["note"] == "a \x1b[31mtest"
    assert "\x1b" not in cluster.fdctl("node", "show", "repeats").stdout
    assert "repeats" not in [each["name"] for each in cluster.json("fleet")["worst_nodes"]]
    cluster.fdctl("job", "wrong", "again-1", "--undo")
    assert device(cluster, "repeats", 1)["blamed_in"] == ["again-1"]


def test_a_wrong_verdict_ends_its_alert(cluster):
    peer = Peer(cluster, "alerting")
    peer.send(*rank_starts("mistaken", 0, 1), event(job="mistaken", process="p0", fault={"code": "FD_AICORE_HARDWARE"}),
              rank_exits("mistaken", 0, signal=6))
    cluster.final_report("mistaken")
    assert "mistaken" in [each["job"] for each in cluster.json("alerts", "--firing")]
    cluster.fdctl("job", "wrong", "mistaken", "--note", "a drill")
    assert "mistaken" not in [each["job"] for each in cluster.json("alerts", "--firing")]


def test_a_verdict_on_an_idle_device_can_be_marked_wrong(cluster):
    Peer(cluster, "idle").send(ecc_alarm(0))
    wait_for_service(cluster, "idle", "out-of-service")
    assert "idle is in service" in cluster.fdctl("device", "wrong", "idle", 0, "--note", "injected").stdout
    cluster.fdctl("device", "wrong", "idle", 0, "--note", "twice", status=1)


def test_maintenance_stops_alerts_until_the_release(tmp_path):
    with Webhook() as webhook, Cluster(tmp_path, "--webhook", webhook.url) as cluster:
        worked_on, other = Peer(cluster, "worked-on"), Peer(cluster, "other")
        worked_on.send()
        cluster.fdctl("node", "maintain", "worked-on", status=2)
        cluster.fdctl("node", "maintain", "worked-on", "--for", "2h", "--note", "firmware")
        worked_on.send(ecc_alarm(0))
        wait_for(lambda: cluster.json("alerts"), "the silenced alert")
        other.send(ecc_alarm(0))
        assert [each.body["devices"] for each in wait_for(webhook.taken, "an alert")] == [["other device-0"]]
        assert (cluster.node("worked-on")["service"], device(cluster, "worked-on", 0)["fault"]) == ("maintenance", None)
        cluster.fdctl("node", "release", "worked-on", "--force")
        wait_for(lambda: ["worked-on device-0"] in [each.body["devices"] for each in webhook.taken()], "its alert")


def test_agents_without_tokens_drain_nothing_and_the_breaker_outlasts_a_crash(tmp_path):
    calls = tmp_path / "calls"
    scontrol = tmp_path / "scontrol"
    scontrol.write_text(f"#!/bin/sh\necho \"$@\" >>{calls}\nexit 1\n")
    scontrol.chmod(0o755)
    flags = "--act", "slurm", "--scontrol", scontrol
    with Cluster(tmp_path / "a", *flags) as open_cluster, Cluster(tmp_path / "b", *flags, secure=True) as secure:
        Peer(open_cluster, "forged").send(ecc_alarm(0))
        peers = [Peer(secure, f"n{i}", secure.fdctl("enroll", f"n{i}").stdout.strip()) for i in range(4)]
        for peer in peers:
            peer.send(ecc_alarm(0))
        wait_for(lambda: decisions(open_cluster, "forged") == [("take-out", "refused")], "the refusal")
        wait_for(lambda: [each["outcome"] for each in secure.json("actions")] == ["held"] * 4, "the breaker")
        secure.aggregator.stop(signal.SIGKILL)
        secure.start_aggregator()
        assert "The breaker tripped" in secure.fdctl("actions").stdout
        assert "4 nodes are out of service" in secure.fdctl("actions", "reset", status=1).stderr
        assert not calls.exists()
        for peer in peers[1:]:
            secure.fdctl("node", "release", peer.node, "--force")
        secure.fdctl("actions", "reset")
        wait_for(lambda: decisions(secure, "n0")[1:] == [("take-out", "failing")], "the failure to show")


@pytest.fixture(scope="module")
def week(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("week")) as cluster:
        a, b = Peer(cluster, "a"), Peer(cluster, "b")
        past_job(cluster, a, "old", hours_ago=100)
        past_attempt(a, "requeued", hours_ago=11, uid=1001, owner="=bob", fault="FD_AICORE_HARDWARE")
        past_job(cluster, b, "requeued", hours_ago=9, uid=1001, owner="=bob")
        past_job(cluster, b, "bug", hours_ago=2, fault="FD_AICORE_EXCEPTION")
        yield cluster


@pytest.mark.parametrize("flags, jobs", [
    (["--user", "alice"], ["bug", "old"]), (["--user", "1001"], ["requeued"]), (["--user", "ali"], []),
    (["--node", "a"], ["requeued", "old"]), (["--since", "1d"], ["bug", "requeued"]), (["--until", "2d"], ["old"]),
    (["--failed"], ["bug", "requeued"]), (["--verdict", "healthy", "--node", "b"], ["requeued"]),
    (["--since", "2000/1/1", "--until", "2000-01-02 10:00"], [])])
def test_jobs_are_filtered(week, flags, jobs):
    assert [job["id"] for job in week.json("jobs", *flags)] == jobs


@pytest.mark.parametrize("query", ["jobs?uid=1000", "jobs?since=soon", "jobs?verdict=bad", "jobs?device=1",
                                   "nodes?state=x", "alerts?job=x", "fleet?since=1d&until=2d", "fleet?format=xml"])
def test_a_filter_that_would_be_ignored_is_refused(week, query):
    assert get(week, f"/api/v1/{query}")[0] == 400


def test_the_figures_are_the_same_in_json_csv_and_the_table(week):
    figures = week.json("fleet", "--since", "1d")
    assert [figures[key] for key in ("jobs", "attempts", "failures", "hardware_failures")] == [2, 3, 2, 1]
    assert {each["name"]: each["npu_hours_lost"] for each in figures["by_blame"]} == pytest.approx(
        {"device": 4 * 1.25, "job": 4 * 0.25}, abs=0.01)
    assert figures["failures_per_1000_node_days"] == pytest.approx(2 * 1000 * 24 / 3)
    assert figures["time_to_restart_s"]["median"] == pytest.approx(4500, abs=30)
    assert [each["name"] for each in figures["worst_devices"]] == ["a device-1"]
    assert sum(each["failures"] for each in figures["periods"]) == 2
    rows = list(csv.reader(io.StringIO(week.fdctl("fleet", "--since", "1d", "--csv").stdout)))
    assert ["total", "", "failures", "2"] in rows and ["worst_users", "'=bob", "failures", "1"] in rows
    assert "worst_devices,a device-1,failures,1\n" in get(week, "/api/v1/fleet?format=csv")[1]
    assert "an estimated 4.0 of work done again" in week.fdctl("fleet").stdout


def test_an_upgrade_fills_the_record_from_the_stored_reports(week):
    def record():
        figures = week.json("fleet")
        failures = [{**each, "source": None} for each in week.json("node", "show", "a")["records"][0]["failures"]]
        return failures, [figures[key] for key in ("jobs", "attempts", "npu_hours_lost", "npu_hours_redone_estimate",
                                                   "time_to_restart_s", "by_blame", "by_cause", "worst_devices",
                                                   "worst_users")]

    before = record()
    week.aggregator.stop()
    downgrade(week, 3)
    week.start_aggregator()
    wait_for_service(week, "a", "suspect")
    assert record() == before
