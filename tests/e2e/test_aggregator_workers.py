"""Workers commit, make verdicts and answer large requests, all at once and beside the loop."""
import http.client
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cluster import Cluster
from tests.wire import Peer, event, rank_exits, rank_starts

RANKS, BATCHES = 4, 30
PATHS = ["jobs/j/report", "jobs/j/report?brief=1", "jobs/j/report?attempt=1", "jobs/j/report?performance=1",
         "jobs/j/checks/bandwidth", "checks/bandwidth", "jobs", "nodes"]


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path) as running:
        yield running


def ask(cluster, path, method="GET"):
    connection = http.client.HTTPConnection("127.0.0.1", cluster.http_port, timeout=60)
    connection.request(method, f"/api/v1/{path}")
    answer = connection.getresponse()
    return answer, json.loads(answer.read())


def test_requests_of_every_kind_while_events_arrive(cluster):
    peers = [Peer(cluster, f"node-{rank}") for rank in range(RANKS)]
    for rank, peer in enumerate(peers):
        peer.send(*rank_starts("j", rank, RANKS))

    def send(rank):
        for offset in range(BATCHES):
            peers[rank].send(event(job="j", process="p", offset=offset, text=f"line {offset}", error={}))

    with ThreadPoolExecutor(RANKS + 4) as pool:
        sent = [pool.submit(send, rank) for rank in range(RANKS)]
        answers = list(pool.map(lambda path: ask(cluster, path), PATHS * 8))
        for sending in sent:
            sending.result()
    assert [answer.status for answer, _ in answers] == [200] * len(answers)
    assert len([item for item in cluster.json("events", "j") if item["type"] == "error"]) == RANKS * BATCHES

    assert ask(cluster, "jobs/j/end", "POST")[1]["state"] == "ended"
    stored, made_anew = (ask(cluster, path)[1] for path in ("jobs/j/report", "jobs/j/report?attempt=1"))
    assert stored["Verdict"].pop("revision") == 1 and made_anew["Verdict"].pop("revision") is None
    assert stored == made_anew


def test_a_small_jobs_report_shows_what_was_acknowledged(cluster):
    peer = Peer(cluster)
    for rank in range(RANKS):
        peer.send(*rank_starts("j", rank, RANKS))
        assert ask(cluster, "jobs/j/report")[1]["Verdict"]["ranks"] == rank + 1


def test_a_job_that_ended_just_before_a_stop_gets_its_report_afterwards(cluster):
    Peer(cluster).send(*rank_starts("j", 0, 1), rank_exits("j", 0))
    cluster.aggregator.stop()
    cluster.start_aggregator()
    assert cluster.final_report("j")["Verdict"]["revision"] == 1


@pytest.mark.parametrize("path, allowed", [
    ("silences", "GET, HEAD, POST, DELETE"), ("nodes/a/token", "POST, DELETE"), ("jobs", "GET, HEAD")])
def test_a_wrong_method_is_told_all_the_right_ones(cluster, path, allowed):
    answer, body = ask(cluster, path, "PUT")
    assert (answer.status, answer.getheader("Allow"), body["error"]) == (405, allowed, f"this path takes {allowed}")
