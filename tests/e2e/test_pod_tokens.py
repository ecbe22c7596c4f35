"""Agents that prove their node with a token of Kubernetes, against a stand-in that can be slow, down or counted.

tests/system/test_kubernetes.py has the real API server.
"""
import base64
import json
import secrets
import subprocess
import threading
import time

import pytest

from tests import wire
from tests.act.api_server import Front
from tests.cluster import PATIENCE_S, Cluster, wait_for
from tests.wire import Peer, event

AGENTS = "system:serviceaccount:faultd:fd-agent"


def made_up_token(**claims):
    payload = {"sub": AGENTS, "aud": ["faultd"], "iat": int(time.time()) + 1, "exp": int(time.time()) + 3600, **claims}
    parts = [json.dumps({"alg": "RS256"}).encode(), json.dumps(payload).encode(), secrets.token_bytes()]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


class Reviewer:
    def __init__(self):
        self.statuses = {}

    def issue(self, node, status=None, **claims):
        token = made_up_token(**claims)
        account = {"username": AGENTS, "extra": {"authentication.kubernetes.io/node-name": [node]}}
        self.statuses[token] = {"authenticated": True, "audiences": ["faultd"], "user": account, **(status or {})}
        return token

    def __call__(self, call):
        return 201, {"kind": "TokenReview", "status": self.statuses.get(call.body["spec"]["token"], {"user": {}})}


@pytest.fixture
def reviewer():
    return Reviewer()


@pytest.fixture
def front(reviewer, tmp_path, monkeypatch):
    with Front(tmp_path / "account", "the-aggregators-own-token") as server:
        server.answer = reviewer
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture
def cluster(front, tmp_path):
    with Cluster(tmp_path, "--kubernetes-agent-account", "fd-agent", "--kubernetes-account-dir", front.folder,
                 "--verbose", secure=True) as running:
        yield running


def offer(cluster, node, token):
    return Peer(cluster, node, token).offer()


def test_a_token_is_reviewed_once_and_speaks_for_its_own_node(cluster, front, reviewer):
    token = reviewer.issue("n0")
    peer = Peer(cluster, "n0", token)
    for _ in range(3):
        peer.send(event(job="j", process="p", start={}))
    refusal = peer.offer(node="n1")
    assert refusal.status == wire.UNAUTHORIZED and "of a pod on n0, not on n1" in refusal.message
    assert [call.body["spec"] for call in front.calls] == [{"token": token, "audiences": ["faultd"]}]
    assert token.rpartition(".")[2] not in cluster.aggregator.log()


def test_only_what_the_review_says_counts(cluster, reviewer):
    for status in ({"authenticated": False}, {"audiences": ["kubernetes"]}, {"user": {"username": AGENTS}},
                   {"user": {"username": AGENTS + "2", "extra": {"authentication.kubernetes.io/node-name": ["n0"]}}}):
        assert offer(cluster, "n0", reviewer.issue("n0", status)).status == wire.UNAUTHORIZED


def test_a_stranger_cannot_flood_the_api_server_or_keep_others_out(cluster, front, reviewer):
    known = Peer(cluster, "n0", reviewer.issue("n0"))
    known.send()
    stranger = Peer(cluster, "n0")
    for token in (made_up_token(sub="another"), made_up_token(aud=[]), made_up_token(exp=1),
                  made_up_token(exp=1e300) * 2, made_up_token(padding="x" * 5000), "eyJ", "eyJ.a.b", "eyJ.\u4e2d.b"):
        assert stranger.offer(token=token).status == wire.UNAUTHORIZED
    assert len(front.calls) == 1
    began = time.monotonic()
    assert all(stranger.offer(token=made_up_token()).status != wire.STORED for _ in range(300))
    assert len(front.calls) <= 8 + time.monotonic() - began
    known.send()
    newcomer = Peer(cluster, "n1", reviewer.issue("n1"))
    wait_for(lambda: newcomer.offer().status == wire.STORED, "a newcomer from the stranger's machine")


def test_a_hanging_or_failing_api_server_stops_only_new_tokens(cluster, front, reviewer):
    known = Peer(cluster, "n0", reviewer.issue("n0"))
    enrolled = Peer(cluster, "n1", cluster.fdctl("enroll", "n1").stdout.strip())
    known.send()
    released = threading.Event()
    front.answer = lambda call: released.wait(PATIENCE_S) and (500, {"message": "etcd is away"})
    newcomer = Peer(cluster, "n2", reviewer.issue("n2"))
    assert newcomer.offer().status == wire.UNAVAILABLE
    known.send()
    enrolled.send()
    released.set()
    wait_for(lambda: "etcd is away" in cluster.aggregator.log(), "the warning")
    assert newcomer.offer().status == wire.UNAVAILABLE
    known.send()
    front.answer = reviewer
    wait_for(lambda: newcomer.offer().status == wire.STORED, "the review")
    assert len(front.calls) <= 4


def test_a_revoked_node_stays_out_with_a_new_token_until_it_is_enrolled(cluster, reviewer):
    old = reviewer.issue("n0", iat=int(time.time()) - 1)
    assert offer(cluster, "n0", old).status == wire.STORED
    cluster.fdctl("enroll", "--revoke", "n0")
    new = reviewer.issue("n0")
    assert all("revoked" in offer(cluster, "n0", token).message for token in (old, new))
    cluster.fdctl("enroll", "n0")
    assert [offer(cluster, "n0", token).status for token in (old, new)] == [wire.UNAUTHORIZED, wire.STORED]


def test_a_real_agent_moves_to_a_rotated_token_without_a_refusal(cluster, front, reviewer, tmp_path):
    file = tmp_path / "projected"
    file.write_text(reviewer.issue("n0"))
    agent = cluster.start_agent("n0", "--token-file", file, "--plog-dir", tmp_path)
    (tmp_path / "next").write_text(rotated := reviewer.issue("n0"))
    (tmp_path / "next").rename(file)
    wait_for(lambda: front.calls[-1].body["spec"]["token"] == rotated, "the new token")
    assert "refused" not in agent.log()


def test_a_missing_account_or_flag_is_named(cluster, tmp_path):
    done = subprocess.run([*cluster.aggregator.command, "--kubernetes-account-dir", tmp_path / "missing", "--state-dir",
                           tmp_path / "other"], capture_output=True, text=True, timeout=PATIENCE_S)
    assert done.returncode == 1 and "its service account" in done.stderr
    with Cluster(tmp_path / "without", secure=True) as without:
        assert "--kubernetes-agent-account" in offer(without, "n0", made_up_token()).message
