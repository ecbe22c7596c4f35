"""What counts against hardware from one job to the next."""
import json
import sqlite3

import pytest

from tests.cluster import Cluster, wait_for
from tests.diag import TRACEBACK, diagnose_files
from tests.faults import start_job
from tests.old_database import downgrade
from tests.wire import Peer, event, now_us, rank_exits

ECC = "0x80E01809"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


def fail(cluster, node, job, fault):
    start_job(cluster, job, node).send(event(job=job, process="p1", fault=fault, text=f"the line of {job}"),
                                       event(job=job, process="p1", exit={"status": 1}), rank_exits(job, 0, signal=15))
    return cluster.final_report(job)["Verdict"]


def crash(cluster, node, job, kernel):
    return fail(cluster, node, job,
                {"code": "AISW_CANN_Runtime_032", "attributes": [{"name": "kernel_name", "value": kernel}]})


def outcome(verdict):
    return verdict["state"], verdict["blame"], verdict["action"]


def blamed_in(cluster, node):
    return {each["device"]: each["blamed_in"] for each in cluster.node(node)["devices"] if each["blamed_in"]}


def alerts_on(cluster, node):
    return [each for each in cluster.json("alerts") if f"{node} device-1" in each["devices"]]


def alarm(time_us, cleared=False):
    return event(device=1, source="NPU_INFO", time_us=time_us, fault={"code": ECC, "cleared": cleared})


def test_crashes_in_different_jobs_become_the_cards_across_a_restart(tmp_path):
    with Cluster(tmp_path) as cluster:
        assert outcome(crash(cluster, "bad", "first", "Add_2")) == ("confirmed", "job", "fix-job")
        assert blamed_in(cluster, "bad") == {}
        cluster.aggregator.stop()
        cluster.start_aggregator()
        second = crash(cluster, "bad", "second", "Add_3")
        assert outcome(second) == ("suspected", "device", "drain-node") and second["revision"] == 1
        assert "In job first: the line of first" in json.dumps(second["findings"][0]["evidence"])
        assert outcome(crash(cluster, "bad", "third", "MatMul_7")) == ("confirmed", "device", "drain-node")
        assert blamed_in(cluster, "bad") == {1: ["third", "second"]}
        assert "device-1 blamed in 2 jobs" in cluster.fdctl("nodes").stdout


def test_a_kernel_that_crashed_on_another_node_counts_against_no_card(cluster):
    for node, job in ("spread-0", "spread-a"), ("spread-1", "spread-b"), ("spread-1", "spread-c"):
        assert outcome(crash(cluster, node, job, "Gather_1")) == ("confirmed", "job", "fix-job")


def test_an_alarm_from_before_the_job_leads_when_it_fails(cluster):
    Peer(cluster, "early").send(alarm(now_us() - 69 * 60_000_000))
    peer = start_job(cluster, "doomed", "early")
    peer.send(*(event(job="doomed", process=p, exit={"status": 1}) for p in ("p0", "p1")))
    verdict = cluster.final_report("doomed")["Verdict"]
    assert outcome(verdict) == ("confirmed", "device", "drain-node")
    assert verdict["findings"][0]["code"] == ECC


def test_a_fault_outlives_jobs_that_end_well_as_one_incident(cluster):
    peer = start_job(cluster, "lucky", "worn")
    peer.send(alarm(now_us()), rank_exits("lucky", 0), rank_exits("lucky", 1))
    assert "The job ended well" in cluster.final_report("lucky")["Verdict"]["summary"]
    cluster.fdctl("report", "lucky", "--fail-on-fault", status=3)
    peer = start_job(cluster, "next", "worn")
    peer.send(rank_exits("next", 0), rank_exits("next", 1))
    assert cluster.final_report("next")["Verdict"]["reason"] == "standing-alarm"
    incident, = alerts_on(cluster, "worn")
    assert (incident["status"], incident["blame"]) == ("firing", "device")
    peer.send(alarm(now_us(), cleared=True))
    wait_for(lambda: [each["resolution"] for each in alerts_on(cluster, "worn")] == ["cleared"], "the resolution")


def test_an_upgrade_takes_back_what_earlier_releases_held_against_healthy_cards(tmp_path):
    stored = {
        "killed": [{"action": "restart-job", "blame": "unknown", "code": None}],
        "killed-in-first-release": [{"action": "restart-job", "code": None}],
        "crashed": [{"action": "drain-node", "blame": "device", "code": "AISW_CANN_Runtime_032"}],
        "beside-a-bad-card": [{"action": "drain-node", "devices": ["old device-0"]}, {"action": "investigate"}],
        "ecc": [{"action": "drain-node", "code": ECC}],
        "port": [{"action": "check-network", "blame": "network", "code": None}],
        "damaged": None,
    }
    with Cluster(tmp_path) as cluster:
        for job in stored:
            start_job(cluster, job, "old").send(event(job=job, process="p1", fault={"code": "AISW_CANN_Runtime_055"}),
                                                rank_exits(job, 0, signal=15), rank_exits(job, 1, signal=6))
        for job in stored:
            cluster.final_report(job)
        assert sorted(blamed_in(cluster, "old")[1]) == sorted(stored)
        cluster.aggregator.stop()
        database = sqlite3.connect(cluster.state_dir / "faultd.db")
        for job, findings in stored.items():
            report = {"Verdict": {"findings": [{"devices": ["old device-1"], **each} for each in findings or []]}}
            database.execute("UPDATE reports SET brief_json = ? WHERE job = (SELECT key FROM jobs WHERE id = ?)",
                             (json.dumps(report) if findings else "{", job))
        database.commit()
        database.close()
        downgrade(cluster, 2)
        cluster.start_aggregator()
        assert sorted(blamed_in(cluster, "old")[1]) == ["damaged", "ecc", "port"]


def test_a_health_code_from_before_the_job_stands_beside_its_bug(fdctl, tmp_path):
    health = "/usr/local/bin/npu-smi info -i 1 -c 0 -t health\n\tError Code : 80E01809\n"
    files = {f"environment_check/npu_info_{moment}.txt": health for moment in ("before", "after")}
    report = diagnose_files(fdctl, tmp_path, {**files, "train.log": TRACEBACK + "ValueError: too long\n"})
    assert [(each["blame"], each["code"]) for each in report["Verdict"]["findings"]] == [
        ("job", "AISW_TRACEBACK_ValueError"), ("device", ECC)]
