"""Trust with the real daemons on both ends: other users, secrets, and bad requests with and without TLS."""
import contextlib
import ctypes
import http.client
import os
import random
import signal
import socket
import ssl
import struct
import subprocess
from pathlib import Path

import pytest

from tests import wire
from tests.agent.node import Rank
from tests.cluster import PATIENCE_S, PROGRAMS, SOURCE, Cluster, Daemon, wait_for
from tests.private_root import output_of
from tests.users import ask
from tests.wire import Peer, rank_starts

NOBODY = 65534


@pytest.fixture
def secure(tmp_path):
    with Cluster(tmp_path, "--verbose", secure=True) as cluster:
        yield cluster


def test_another_user_can_neither_end_nor_spoil_a_job_by_its_id(secure, tmp_path):
    secure.start_agent("n0", "--plog-dir", tmp_path)
    owner = Rank(tmp_path / "owner", {}, ())
    owner.log("hello")
    wait_for(lambda: secure.job("job-a"), "the job")
    borrower = Rank(tmp_path / "borrower", {}, (), user=NOBODY, cwd="/")
    borrower.log("the borrower's line")
    os.chown(borrower.plog(), NOBODY, NOBODY)
    wait_for(lambda: secure.job(f"job-a@uid{NOBODY}"), "the borrower's job")
    borrower.process.kill()
    secure.final_report(f"job-a@uid{NOBODY}")
    assert secure.job("job-a")["state"] == "running"
    assert {event["pid"] for event in secure.json("events", "job-a") if "process" in event} == {owner.pid}
    owner.exit()


def test_an_agent_with_the_token_of_another_node_is_refused(secure, tmp_path):
    impostor = Daemon(secure.agent_command("n0", "--plog-dir", tmp_path, "--node", "n1"), tmp_path / "impostor.log")
    impostor.wait_for(lambda: "refused node n1" in impostor.log(), "the refusal")
    impostor.stop()
    assert secure.json("nodes") == []


def test_no_secret_reaches_a_log_an_argument_or_the_database(secure, tmp_path):
    agent = secure.start_agent("n0", "--plog-dir", tmp_path, "--verbose")
    rank = Rank(tmp_path / "logs", {"HF_TOKEN": "a secret of the job"}, ())
    rank.log("hello")
    wait_for(lambda: secure.job("job-a"), "the job")
    rank.exit()
    secure.fdctl("enroll", "--revoke", "n0")
    agent.wait_for(lambda: "revoked" in agent.log(), "the refusal")
    commands = [[*daemon.command, "--check"] for daemon in (agent, secure.aggregator)]
    public = [subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout for command in commands]
    public.append(secure.fdctl("jobs", "--token-file", tmp_path / "n0.token", status=1).stderr.encode())
    for daemon in agent, secure.aggregator:
        public += [daemon.log_path.read_bytes(), Path(f"/proc/{daemon.process.pid}/cmdline").read_bytes()]
    public += [path.read_bytes() for path in (*secure.state_dir.glob("*.db*"), *tmp_path.glob("agent-n0/*.db*"))]
    files = [tmp_path / "n0.token", *(secure.trust_dir / name for name in
                                      ("cluster.secret", "read.token", "admin.token", "server.key"))]
    secrets = [b"a secret of the job", *(max(path.read_bytes().split(), key=len)[-24:] for path in files)]
    assert [secret for secret in secrets if any(secret in text for text in public)] == []


def test_checking_an_agent_lists_no_node(secure):
    subprocess.run(secure.agent_command("n0", "--check"), capture_output=True, check=True)
    assert (secure.json("nodes"), secure.json("jobs")) == ([], [])


@pytest.mark.parametrize("job", ["7", "7@uid1000"])
def test_slurms_epilogs_end_a_job_and_append_its_report_without_tokens(tmp_path, job):
    tools, output = tmp_path / "bin", tmp_path / "slurm-7.out"
    tools.mkdir()
    (tools / "fdctl").symlink_to((PROGRAMS / "fdctl").resolve())
    (tools / "scontrol").write_text(
        f"#!/bin/sh\n[ $2 = job ] && printf 'JobId=7 \\n   StdOut={output}\\n' || echo n0\n")
    (tools / "scontrol").chmod(0o755)
    slurm = {"SLURM_SCRIPT_CONTEXT": "epilog_slurmd", "SLURM_JOB_ID": "7", "SLURM_JOB_USER": "root",
             "SLURM_JOB_UID": "1000", "SLURM_NODELIST": "n0", "SLURMD_NODENAME": "n0"}
    with Cluster(tmp_path / "cluster") as cluster:
        another_users = [] if job == "7" else rank_starts("7", 0, 1, uid=1001, process="other")
        Peer(cluster).send(*another_users, *rank_starts("7", 0, 1))
        output_of("unshare", "--mount", "sh", "-c", 'mount --bind "$0" /usr/local/bin && bash "$1"', tools,
                  SOURCE / "deploy/slurm/epilog.sh", env={**os.environ, **cluster.environment, **slurm})
        assert [each["id"] for each in cluster.json("jobs") if each["ending"] == "commanded"] == [job]
        assert "--- faultd ---" in output.read_text()


@pytest.fixture
def own_network():
    """For this thread and what it starts. The machine there has every address of 192.0.2.0/24."""
    libc, new_network = ctypes.CDLL(None), 0x40000000
    with open("/proc/thread-self/ns/net") as home:
        assert libc.unshare(new_network) == 0
        try:
            output_of("ip", "-batch", "-", input="link set lo up\naddress add 192.0.2.1/24 dev lo\n")
            yield
        finally:
            assert libc.setns(home.fileno(), new_network) == 0


@pytest.mark.parametrize("tokens", [False, True], ids=["insecure", "tokens"])
def test_beyond_loopback_each_address_has_its_own_limit(own_network, tmp_path, tokens):
    def statuses(source, token=None):
        connection = http.client.HTTPConnection("192.0.2.1", cluster.http_port, source_address=(source, 0))
        if tokens:
            connection.connect()
            context = ssl.create_default_context(cafile=cluster.trust_dir / "ca.pem")
            connection.sock = context.wrap_socket(connection.sock, server_hostname="192.0.2.1")
        headers = {"Authorization": f"Bearer {(cluster.trust_dir / token).read_text().strip()}"} if token else {}
        with contextlib.closing(connection):
            return [*dict.fromkeys(ask(connection, "/api/v1/nodes", **headers).status for _ in range(40))]

    with Cluster(tmp_path, "--insecure", "--client-requests", 2, secure=tokens, host="192.0.2.1") as cluster:
        assert statuses("192.0.2.7") == statuses("192.0.2.8") == [401 if tokens else 200, 429]
        if tokens:
            assert statuses("192.0.2.7", "read.token") == [200, 429]
            assert statuses("192.0.2.7", "admin.token") == [200]


def connect(cluster, port, handshake):
    connection = socket.create_connection(("127.0.0.1", port), PATIENCE_S)
    if not handshake or not cluster.trust_dir:
        return connection
    context = ssl.create_default_context(cafile=cluster.trust_dir / "ca.pem")
    return context.wrap_socket(connection, server_hostname="127.0.0.1")


def takes_a_batch(cluster):
    token = cluster.fdctl("enroll", "n0").stdout.strip() if cluster.trust_dir else ""
    with contextlib.suppress(OSError):
        return Peer(cluster, "n0", token, timeout_s=10).send()


def frame(size, body=b""):
    return wire.GREETING + struct.pack(">Q", size) + body


BAD_REQUESTS = [
    b"", b"\x16\x03\x01\x02\x00half a hello", random.Random(1).randbytes(100_000),
    wire.GREETING[:3], wire.GREETING + b"\0\0\0", b"\0SP\0\0\x10\0\0",
    frame(0), frame(2, b"\x80\0"), frame(400, bytes(400)), frame(1000, b"half"), frame(1 << 63), frame(2 << 20),
    b"GET /healthz HTTP/1.1\r\nHo", b"GET / HTTP/9.9\r\n\r\n", b"GET /" + b"a" * 100_000,
    b"GET /api/v1/jobs HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer " + b"\xff" * 9000 + b"\r\n\r\n",
    b"POST /api/v1/backup HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000\r\n\r\nhalf",
    b"POST /api/v1/backup HTTP/1.1\r\nHost: localhost\r\nContent-Length: -1\r\n\r\n",
    b"POST /api/v1/backup HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
]


@pytest.mark.parametrize("tls, handshake", [(False, False), (True, False), (True, True)],
                         ids=["plain", "instead of TLS", "inside TLS"])
def test_bad_requests_leave_both_listeners_serving(tmp_path, tls, handshake):
    with Cluster(tmp_path, secure=tls) as cluster:
        with contextlib.ExitStack() as still_open:
            for port in cluster.agent_port, cluster.http_port:
                for request in BAD_REQUESTS:
                    connection = still_open.enter_context(connect(cluster, port, handshake))
                    with contextlib.suppress(OSError):
                        connection.sendall(request)
            cluster.aggregator.wait_for(lambda: takes_a_batch(cluster), "an answer beside the bad requests")
        cluster.aggregator.wait_for(lambda: takes_a_batch(cluster), "an answer after them")
        assert [node["name"] for node in cluster.json("nodes")] == ["n0"]


@pytest.mark.parametrize("tls", [False, True])
def test_a_real_agent_delivers_through_reset_connections(tmp_path, tls):
    with Cluster(tmp_path, secure=tls) as cluster:
        cluster.start_agent("n0", "--plog-dir", tmp_path)
        cluster.aggregator.process.send_signal(signal.SIGSTOP)
        os.waitpid(cluster.aggregator.process.pid, os.WUNTRACED)
        for port in [cluster.agent_port, cluster.http_port] * 10:
            with connect(cluster, port, handshake=False) as aborted:
                aborted.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                aborted.shutdown(socket.SHUT_WR)
        cluster.aggregator.process.send_signal(signal.SIGCONT)
        rank = Rank(tmp_path / "logs", {}, ())
        rank.log("hello")
        cluster.start_agent("newcomer", "--plog-dir", tmp_path / "elsewhere")
        wait_for(lambda: cluster.job("job-a"), "the job")
        rank.exit()
        cluster.final_report("job-a")
        assert [event["type"] for event in cluster.json("events", "job-a")].count("error") == 1


def test_a_connection_that_never_greets_is_closed(tmp_path):
    with Cluster(tmp_path) as cluster, connect(cluster, cluster.agent_port, handshake=False) as mute:
        mute.settimeout(PATIENCE_S)
        assert len(mute.makefile("rb").read()) == len(wire.GREETING)
