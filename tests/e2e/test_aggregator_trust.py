"""Who is let in, and that nobody can stop either listener."""
import http.client
import json
import os
import shutil
import signal
import socket
import struct
import subprocess

import pytest

from tests import wire
from tests.cluster import PROGRAMS, Cluster, free_ports, wait_for
from tests.users import needs_root
from tests.wire import Peer, event, rank_exits, rank_starts

MIB = 1 << 20


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("plain")) as running:
        yield running


@pytest.fixture(scope="module")
def secure(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("secure"), "--verbose", secure=True) as running:
        yield running


def fetch(cluster, path, method="GET", body=None, **headers):
    connection = http.client.HTTPConnection("127.0.0.1", cluster.http_port, timeout=60)
    connection.request(method, path, body, {name.replace("_", "-"): value for name, value in headers.items()})
    answer = connection.getresponse()
    return answer.status, answer.read().decode()


def enroll(cluster, node, *flags):
    return cluster.fdctl("enroll", node, *flags).stdout.strip()


def test_a_token_speaks_for_one_node_until_it_is_revoked(secure):
    token = enroll(secure, "a")
    peer = Peer(secure, "a", token)
    peer.send(event(node="b", job="forged", process="p", start={}))
    assert secure.json("events", "forged")[0]["node"] == "a"
    assert peer.offer(node="b").status == peer.offer(token="").status == wire.UNAUTHORIZED
    secure.fdctl("enroll", "--revoke", "a")
    secure.aggregator.stop()
    secure.start_aggregator()
    peer = Peer(secure, "a", token)
    assert "revoked" in peer.offer().message
    peer.send(token=enroll(secure, "a", "--trust-dir", secure.trust_dir))
    secrets = [token, *((secure.trust_dir / name).read_text().strip() for name in ("cluster.secret", "admin.token"))]
    assert not any(secret in secure.aggregator.log() for secret in secrets)


def test_a_copy_of_the_revocations_is_whole_while_the_aggregator_runs(secure, tmp_path):
    token = enroll(secure, "stolen")
    secure.fdctl("enroll", "--revoke", "stolen")
    with Cluster(tmp_path, secure=True) as moved:
        moved.aggregator.stop()
        shutil.copy(secure.trust_dir / "cluster.secret", moved.trust_dir)
        shutil.copy(secure.state_dir / "revocations.db", moved.state_dir)
        moved.start_aggregator()
        assert "revoked" in Peer(moved, "stolen", token).offer().message


@needs_root
@pytest.mark.parametrize("removed", ["admin.token", "cluster.secret", "*.pem"])
def test_what_root_replaces_belongs_to_the_aggregators_user(fdctl, tmp_path, removed):
    for file in fdctl("trust", tmp_path).stdout.split():
        os.chown(file, 4001, 4002)
    for file in list(tmp_path.glob(removed)):
        file.unlink()
    assert fdctl("trust", tmp_path).stdout
    assert {(file.stat().st_uid, file.stat().st_gid) for file in tmp_path.iterdir()} == {(4001, 4002)}


def test_a_node_without_npus_says_so(plain):
    Peer(plain, "no-driver").send()
    assert "no NPU seen" in plain.fdctl("nodes").stdout


def test_a_real_agent_gets_in_with_its_token(secure, tmp_path):
    secure.start_agent("real-0", "--plog-dir", tmp_path).stop()
    assert secure.node("real-0")["agent_version"]


def test_the_read_token_cannot_command(secure, tmp_path):
    as_reader = ["--token-file", secure.trust_dir / "read.token"]
    secure.fdctl("jobs", *as_reader)
    for command in (["job", "end", "j"], ["enroll", "n"], ["backup", tmp_path / "copy"]):
        assert "admin token" in secure.fdctl(*command, *as_reader, status=1).stderr
    (tmp_path / "wrong").write_text("\ufeff" + "w" * 44 + "\r\n")
    assert "missing or wrong" in secure.fdctl("jobs", "--token-file", tmp_path / "wrong", status=1).stderr
    secure.fdctl("backup", tmp_path / "copy")


def test_a_token_is_replaced_by_a_reload(secure, tmp_path):
    old = (secure.trust_dir / "read.token").rename(tmp_path / "old")
    secure.aggregator.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "tokens stay as they were" in secure.aggregator.log(), "the refusal")
    secure.fdctl("jobs", "--token-file", old)
    assert secure.fdctl("trust", secure.trust_dir).stdout == f"{secure.trust_dir}/read.token\n"
    secure.aggregator.process.send_signal(signal.SIGHUP)
    wait_for(lambda: secure.fdctl("jobs", "--token-file", old, status=None).returncode == 1, "the old token to lapse")


def test_fdctl_checks_the_certificate(secure, tmp_path):
    secure.fdctl("trust", tmp_path)
    assert "--ca-file" in secure.fdctl("jobs", "--ca-file", tmp_path / "ca.pem", status=1).stderr
    assert {path.name for path in tmp_path.iterdir() if path.stat().st_mode & 0o077} <= {"ca.pem", "server.pem"}


def test_another_user_cannot_borrow_a_job(plain):
    peer = Peer(plain, "shared-0")
    peer.send(*rank_starts("mine", 0, 1), *rank_starts("mine", 0, 1, uid=2000, process="theirs"),
              rank_exits("mine", 0, signal=11, process="theirs"))
    plain.final_report("mine@uid2000")
    assert (plain.job("mine")["state"], plain.job("mine")["verdict"]) == ("running", "healthy")


@pytest.mark.parametrize("listen, api", [("tcp://0.0.0.0:{}", "127.0.0.1:{}"), ("tcp://127.0.0.1:{}", ":{}")])
def test_beyond_loopback_needs_trust(listen, api, tmp_path):
    # With --check nothing is served, whatever the guard decides.
    done = subprocess.run([PROGRAMS / "fd-aggregator", "--config", os.devnull, "--check", "--state-dir", tmp_path,
                           "--listen", listen.format(free_ports(1)[0]), "--http", api.format(free_ports(1)[0])],
                          capture_output=True, text=True, timeout=60)
    assert done.returncode == 2
    assert "--trust-dir" in done.stderr and "--insecure" in done.stderr


def test_check_names_what_fails_and_changes_nothing(plain, tmp_path):
    def check(*flags):
        return subprocess.run([*plain.aggregator.command, "--check", "--state-dir", tmp_path / "new", *flags],
                              capture_output=True, text=True, timeout=60)
    passed, failed = check(), check("--catalog", tmp_path / "missing.json", "--trust-dir", tmp_path)
    assert (passed.returncode, failed.returncode) == (0, 1)
    assert "running already" in passed.stdout
    assert [line.split()[1] for line in failed.stdout.splitlines() if "FAILED" in line] == ["catalogue", "trust"]
    assert not list(tmp_path.iterdir())


def test_a_bad_catalogue_is_refused_on_reload(tmp_path):
    catalog = tmp_path / "kg-config.json"
    catalog.write_text('{"knowledge-repository": {}}')
    with Cluster(tmp_path, "--catalog", catalog) as cluster:
        Peer(cluster).send(*rank_starts("j", 0, 1))
        for outcome in ("reloaded", "the catalogue stays as it was"):
            cluster.json("report", "j")
            cluster.aggregator.process.send_signal(signal.SIGHUP)
            wait_for(lambda: outcome in cluster.aggregator.log(), outcome)
            catalog.write_text("{")
        assert cluster.json("report", "j")["Verdict"]["ranks"] == 1


def test_other_sites_pages_are_refused(plain):
    assert fetch(plain, "/api/v1/jobs", Host=f"rebound.example:{plain.http_port}")[0] == 403
    assert fetch(plain, "/api/v1/jobs/j/end", "POST", Origin="http://other.example")[0] == 403
    assert fetch(plain, "/api/v1/jobs/j/end")[0] == 405
    assert fetch(plain, "/api/v1/jobs", Host="localhost:1", Origin="http://localhost:1")[0] == 200


def test_bad_http_requests_leave_the_api_serving(plain):
    with socket.create_connection(("127.0.0.1", plain.http_port)) as half, \
            socket.create_connection(("127.0.0.1", plain.http_port)) as garbage:
        half.sendall(b"GET /healthz HTTP/1.1\r\nHo")
        garbage.sendall(bytes(range(256)) * 20)
        assert fetch(plain, "/api/v1/backup", "POST", Content_Length=str(MIB + 1))[0] == 413
        assert fetch(plain, "/api/v1/jobs?limit=0")[0] == fetch(plain, "/api/v1/jobs?after=%zz")[0] == 400
        assert json.loads(fetch(plain, "/api/v1/jobs/%ff")[1])["error"].startswith("unknown job")
        assert fetch(plain, "/api/v1/jobs/%00")[0] == 404
        assert fetch(plain, "/healthz") == (200, "ok\n")


def test_bad_batches_leave_ingest_serving(plain):
    peer, half = Peer(plain), Peer(plain)
    half.socket.sendall(struct.pack(">Q", 1000) + b"half")
    assert peer.request(b"\xff" * 100).status == wire.MALFORMED
    assert peer.offer(node="two\nlines").status == wire.MALFORMED
    assert peer.offer(version=2).status == wire.UNSUPPORTED_VERSION
    assert peer.request(b"\xff" * MIB).status == wire.MALFORMED
    with pytest.raises(ConnectionError):
        peer.request(b"\xff" * 2 * MIB)
    Peer(plain).send()


@pytest.mark.parametrize("kind", ["plain", "secure"])
def test_batches_may_come_byte_by_byte_or_many_at_once(request, kind):
    cluster = request.getfixturevalue(kind)
    peer = Peer(cluster, "piecemeal", enroll(cluster, "piecemeal") if cluster.trust_dir else "")
    peer.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    frames = []
    for peer.sequence in range(20):
        frames.append(wire.frame(peer.batch(event(job="pieces", text=f"line {peer.sequence}", error={}))))
    for byte in frames[0]:
        peer.socket.sendall(bytes([byte]))
    peer.socket.sendall(b"".join(frames[1:]))
    assert [peer.read_ack().sequence for _ in frames] == list(range(1, 21))


def test_the_listener_survives_a_connection_reset_before_its_greeting(tmp_path):
    with Cluster(tmp_path) as cluster:
        # While the aggregator is stopped, the reset is sure to arrive before it can greet.
        cluster.aggregator.process.send_signal(signal.SIGSTOP)
        os.waitpid(cluster.aggregator.process.pid, os.WUNTRACED)
        with socket.create_connection(("127.0.0.1", cluster.agent_port)) as aborted:
            aborted.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            aborted.shutdown(socket.SHUT_WR)
        cluster.aggregator.process.send_signal(signal.SIGCONT)
        Peer(cluster).send()
