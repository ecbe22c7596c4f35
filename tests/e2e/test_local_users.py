"""What other users of the machine may do with an aggregator that has no set-up."""
import json
import os
import re
import shutil
import signal
import socket
import struct
import subprocess
import tarfile
import tempfile
from pathlib import Path

import pytest

from tests import wire
from tests.cluster import PROGRAMS, SOURCE, Cluster, wait_for
from tests.users import ask_as, needs_root, run_as, setpriv, user
from tests.wire import Peer, event, rank_exits, rank_starts

pytestmark = needs_root

ADA, BOB, OPERATOR, READER, NOBODY = 4001, 4002, 4003, 4004, 65534
# In every id, name and line of Bob's.
PRIVATE = "bobs"
ROUTES = sorted(route for path in (SOURCE / "aggregator/serve").glob("api*.c")
                for route in re.findall(r'\{"([A-Z]+)", "(/[^"]*)", ACCESS_', path.read_text()))


def start(peer, job, uid):
    ranks = [{"job": job, "process": f"{job}-{uid}-{rank}"} for rank in range(2)]
    described = {"uid": uid, "job_name": f"{job}-name", "owner": job.partition("-")[0]}
    peer.send(*(event(**who, start=described) for who in ranks),
              *(packed for rank, who in enumerate(ranks) for packed in rank_starts(job, rank, 2, uid, who["process"])),
              event(**ranks[0], progress={"source": "FRAMEWORK", "series": 1, "step": 7}))
    return ranks


def crash(cluster, peer, job, uid, kernel):
    ranks = start(peer, job, uid)
    fault = {"code": "AISW_CANN_Runtime_032", "attributes": [{"name": "kernel_name", "value": kernel}]}
    peer.send(event(**ranks[1], fault=fault, text=f"the line of {job}"),
              *(event(**who, exit={"status": 1}) for who in ranks))
    wait_for(lambda: any(alert["job"] == job for alert in cluster.json("alerts")), "the alert")
    return cluster.final_report(job)["Verdict"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Two jobs of Bob's have crashed on one card, and then one of Ada's. Each has another that runs."""
    with Cluster(tmp_path_factory.mktemp("users"), "--admin-user", OPERATOR, "--read-user", READER) as running:
        peer = Peer(running)
        crash(running, peer, "bobs-1", BOB, "bobsAdd")
        crash(running, peer, "bobs-2", BOB, "bobsMul")
        assert crash(running, peer, "adas-1", ADA, "Gather")["blame"] == "device"
        start(peer, "bobs-3", BOB)
        start(peer, "adas-2", ADA)
        running.fdctl("alerts", "silence", "--job", "bobs-3")
        yield running


@pytest.fixture
def open_folder():
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        yield Path(folder)


def jobs_of(uid, cluster, *flags):
    return [job["id"] for job in json.loads(run_as(uid, cluster, "fdctl", "jobs", "--json", *flags).stdout)]


def test_a_user_sees_their_own_jobs_and_alerts(cluster):
    assert jobs_of(ADA, cluster) == ["adas-2", "adas-1"]
    assert jobs_of(ADA, cluster, "--user", BOB) == jobs_of(NOBODY, cluster) == []
    assert "the line of adas-1" in run_as(ADA, cluster, "fdctl", "report", "adas-1-name").stdout
    alerts = json.loads(run_as(ADA, cluster, "fdctl", "alerts", "--json").stdout)
    assert {alert["job"] for alert in alerts} == {"adas-1"}


def test_no_route_shows_anything_of_anothers_jobs_or_changes_anything(cluster):
    alerts = cluster.json("alerts")
    subjects = ["adas-1", "adas-2", "node-a", *(alert["id"] for alert in alerts)]
    answered = set()
    for method, route in ROUTES:
        for path in {route.replace("*", subject) for subject in subjects}:
            answer = ask_as(ADA, cluster, path, method)
            assert answer.status in ((200, 403, 404) if method == "GET" else (403,)), path
            assert PRIVATE not in answer.text, path
            if answer.status == 200:
                answered.add(route.removeprefix("/api/v1"))
    assert answered == {"/", "/healthz", "/metrics", "/alerts", "/alerts/*", "/jobs", "/jobs/*", "/jobs/*/events",
                        "/jobs/*/report", "/jobs/*/checks/bandwidth"}
    assert PRIVATE in ask_as(0, cluster, "/api/v1/nodes/node-a/history").text


def test_anothers_job_looks_like_one_that_does_not_exist(cluster):
    for method, route in ROUTES:
        if "/jobs/*" in route:
            answers = [(answer.status, answer.text.replace(job, "JOB")) for job in ("bobs-1", "bobs-3-name", "absent")
                       for answer in [ask_as(ADA, cluster, route.replace("*", job), method)]]
            assert len(set(answers)) == 1 and answers[0][0] in (403, 404), route
    assert json.loads(ask_as(ADA, cluster, "/api/v1/jobs?q=bobs").text)["jobs"] == []


def test_a_report_counts_other_users_jobs_but_does_not_name_them(cluster):
    report = cluster.fdctl("report", "adas-1", "--full").stdout
    assert "another user's job" in " ".join(report.split()) and PRIVATE not in report
    assert "Earlier jobs that blamed node-a device-1: 1." in cluster.fdctl("report", "adas-1").stdout
    assert "In job bobs-1: the line of bobs-1" in run_as(BOB, cluster, "fdctl", "report", "bobs-2", "--json").stdout


def test_metrics_have_all_totals_and_the_series_of_ones_own_jobs(cluster):
    def labelled(uid):
        text = ask_as(uid, cluster, "/metrics").text
        assert 'faultd_jobs_running{verdict="healthy"} 2' in text
        return set(re.findall(r'job_id="(.*?)"', text))
    assert [labelled(uid) for uid in (NOBODY, ADA, READER)] == [set(), {"adas-2"}, {"adas-2", "bobs-3"}]


def test_refusals_name_the_cause_and_the_next_step(cluster, open_folder):
    for command in ["job", "end", "adas-2"], ["backup", open_folder / "copy"], ["alerts", "silence", "--job", "adas-2"]:
        assert "uid 4001 may not do this; run it as root" in run_as(ADA, cluster, "fdctl", *command, status=1).stderr
    assert "--read-user" in run_as(ADA, cluster, "fdctl", "nodes", status=1).stderr
    assert "只能查看自己的作业" in run_as(ADA, cluster, "fdctl", "nodes", status=1, LANGUAGE="zh").stderr
    assert "root sees all" in run_as(ADA, cluster, "fdctl", "report", "bobs-1", status=1).stderr
    assert not list(open_folder.iterdir())


def test_a_users_bundle_has_their_job_without_the_nodes(cluster, open_folder):
    assert "nodes.jsonl is left out" in run_as(ADA, cluster, "fdctl", "bundle", "adas-1", cwd=open_folder).stderr
    with tarfile.open(open_folder / "faultd-adas-1.tar.gz") as bundle:
        text = b"".join(bundle.extractfile(member).read() for member in bundle if member.isfile()).decode()
    assert "the line of adas-1" in text and PRIVATE not in text


def test_named_users_may_read_everything_or_do_everything(cluster):
    assert len(jobs_of(READER, cluster)) == len(jobs_of(OPERATOR, cluster)) == 5
    assert [ask_as(uid, cluster, "/api/v1/breaker/reset", "POST").status for uid in (READER, OPERATOR)] == [403, 200]
    for uid, status in (READER, wire.UNAUTHORIZED), (OPERATOR, wire.STORED):
        with user(uid):
            peer = Peer(cluster)
        assert peer.offer().status == status
    subprocess.run([*cluster.aggregator.command, "--check", "--read-user", "root"], capture_output=True, check=True)
    done = subprocess.run([*cluster.aggregator.command, "--check", "--read-user", "no one"], capture_output=True)
    assert done.returncode == 2 and b"no user 'no one'" in done.stderr


def test_a_users_events_and_replays_are_refused(cluster, open_folder):
    with user(ADA):
        peer = Peer(cluster, "forged")
    for fields in {}, {"replay": {"job": "adas-2", "last": True}}:
        ack = peer.offer(rank_exits("adas-2", 0, signal=11), **fields)
        assert ack.status == wire.UNAUTHORIZED and "uid 4001 may not send events" in ack.message
    command = cluster.agent_command("forged", "--check", "--state-dir", open_folder)
    assert "run fd-agent as root" in run_as(ADA, cluster, "fd-agent", *command[1:], status=1).stdout
    assert cluster.node("forged") is None


@pytest.mark.parametrize("linger", [0, 1], ids=["closed", "reset"])
def test_a_socket_that_is_gone_before_it_is_accepted_is_not_roots(cluster, linger):
    cluster.aggregator.process.send_signal(signal.SIGSTOP)
    os.waitpid(cluster.aggregator.process.pid, os.WUNTRACED)
    with user(ADA), socket.create_connection(("127.0.0.1", cluster.http_port)) as gone:
        gone.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", linger, 0))
        gone.sendall(b"POST /api/v1/silences?job=sneaked HTTP/1.1\r\nHost: localhost\r\n\r\n")
    cluster.aggregator.process.send_signal(signal.SIGCONT)
    cluster.fdctl("alerts", "silence", "--job", "bobs-3")
    assert [silence["name"] for silence in cluster.json("alerts", "silences")] == ["bobs-3"]


def test_an_id_leads_to_ones_own_job_and_gives_no_claim_to_a_replayed_one(tmp_path):
    with Cluster(tmp_path) as cluster:
        peer = Peer(cluster)
        start(peer, "train", BOB)
        start(peer, "train", ADA)
        Peer(cluster, "old").send(event(process="p", error={}, text=PRIVATE), replay={"job": "past", "last": True})
        assert ask_as(ADA, cluster, "/api/v1/jobs/past").status == 404
        start(peer, "past", ADA)
        assert jobs_of(ADA, cluster) == [f"past@uid{ADA}", f"train@uid{ADA}"]
        assert json.loads(ask_as(ADA, cluster, "/api/v1/jobs/train/report").text)["Verdict"]["job"] == f"train@uid{ADA}"
        assert PRIVATE not in ask_as(ADA, cluster, "/api/v1/jobs/past/events").text


def end(cluster, peer, ranks, job):
    peer.send(*(event(**who, exit={"status": 1}) for who in ranks))
    cluster.final_report(job)


def events_of(uid, cluster, job):
    return ask_as(uid, cluster, f"/api/v1/jobs/{job}/events").text


def test_a_launchers_last_lines_go_to_the_latest_user_of_the_id(tmp_path):
    with Cluster(tmp_path) as cluster:
        peer = Peer(cluster)
        end(cluster, peer, start(peer, "train", ADA), "train")
        end(cluster, peer, start(peer, "train", BOB), f"train@uid{BOB}")
        peer.send(event(job="train", source="console", file="/out.log", error={}, text=PRIVATE))
        assert [PRIVATE in events_of(uid, cluster, "train") for uid in (ADA, BOB)] == [False, True]


def test_no_name_gives_a_claim_to_a_job_that_has_ended_without_a_user(tmp_path):
    first_device = {"comm": "", "peer": {"rank": 0, "server": "10.0.0.1", "device": 0}}
    with Cluster(tmp_path) as cluster:
        peer = Peer(cluster)
        Peer(cluster, "old").send(event(process="p", error={}, text=PRIVATE), replay={"job": "past", "last": True})
        peer.send(event(job="unseen", process="u", error={}, text=PRIVATE),
                  event(process="t", member=first_device, text=PRIVATE))
        end(cluster, peer, [{"job": "unseen", "process": "u"}], "unseen")
        end(cluster, peer, [{"process": "t"}], "table-10.0.0.1-0")
        start(peer, "unseen", ADA)
        peer.send(*(event(process=name, start={"uid": ADA}) for name in ("a", "b", "c")),
                  event(process="a", identity={"step": "READY", "comm": "w", "rank": 0, "generated_id": "past"}),
                  *(event(process=name, member=first_device) for name in ("b", "c")))
        jobs = jobs_of(ADA, cluster)
        assert sorted(jobs) == [f"{job}@uid{ADA}" for job in ("past", "table-10.0.0.1-0", "unseen")]
        assert not any(PRIVATE in events_of(ADA, cluster, job) for job in jobs)


def test_two_owners_who_both_run_as_root_are_two_users(tmp_path):
    with Cluster(tmp_path) as cluster:
        peer = Peer(cluster)
        crash(cluster, peer, "bobs-1", 0, "bobsAdd")
        crash(cluster, peer, "adas-1", 0, "Gather")
        report = cluster.fdctl("report", "adas-1", "--json").stdout
        assert "another user's job" in report and PRIVATE not in report


def test_the_aggregators_own_user_keeps_all_rights_over_ipv6_too(open_folder):
    if not Path("/proc/net/if_inet6").exists():
        pytest.skip("no IPv6 here")
    # Its own copy, since the user may have no way to the build.
    program = shutil.copy(PROGRAMS / "fd-aggregator", open_folder)
    prefix = [*setpriv(ADA), "sh", "-c", f'shift; ASCEND_FD_HOME_PATH=/nonexistent exec {program} "$@"', "-"]
    with Cluster(open_folder, host="[::1]", prefix=prefix) as cluster:
        for uid, status in (0, 200), (ADA, 200), (BOB, 403):
            assert ask_as(uid, cluster, "/api/v1/breaker/reset", "POST").status == status
        command = cluster.agent_command("n0", "--check", "--state-dir", open_folder)[1:]
        assert "accepts n0" in run_as(ADA, cluster, "fd-agent", *command).stdout
        assert "may not send" in run_as(BOB, cluster, "fd-agent", *command, status=1).stdout


def test_insecure_changes_nothing_on_loopback_and_with_tokens_the_user_does_not_count(tmp_path):
    with Cluster(tmp_path / "insecure", "--insecure") as cluster:
        assert ask_as(ADA, cluster, "/api/v1/nodes").status == 403
    with Cluster(tmp_path / "secure", secure=True) as cluster:
        token = (cluster.trust_dir / "read.token").read_text()
        assert "missing or wrong" in run_as(0, cluster, "fdctl", "jobs", status=1, FD_TOKEN_FILE="").stderr
        with tempfile.NamedTemporaryFile() as authority:
            shutil.copy(cluster.trust_dir / "ca.pem", authority.name)
            run_as(ADA, cluster, "fdctl", "nodes", FD_TOKEN_FILE="", FD_TOKEN=token, FD_CA_FILE=authority.name)
