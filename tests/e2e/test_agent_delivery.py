"""The agent's spool, its uplink, and its life as a command and a service."""
import os
import resource
import socket
import sqlite3
import ssl
import subprocess

import pytest

from tests.agent.node import append, error_line, needs_namespaces
from tests.agent.receiver import until
from tests.chaos.load import EVIDENCE

pytest_plugins = ["tests.agent.fixtures"]


def test_refused_and_unacknowledged_batches_are_sent_again(node):
    node.receiver.refusal = "the disk is full"
    node.rank().log("patient")
    node.start()
    node.says("refused node node-7: the disk is full")
    node.receiver.acks_to_lose, node.receiver.refusal = 1, None
    until(lambda: sum(b"patient" in entry.event for batch in node.receiver.batches for entry in batch.entries) == 2)
    assert node.errors() == ["patient"]


def test_batches_carry_the_token_and_the_clock_offset(node):
    node.receiver.clock_ahead_s = 3600
    (node.folder / "token").write_text("t0ken\r\n")
    node.rank().log("hello")
    node.start("--token-file", node.folder / "token")
    node.receiver.wait("error")
    batch = until(lambda: [batch for batch in node.receiver.batches if batch.entries])[0]
    assert (batch.node, batch.token) == ("node-7", "t0ken")
    assert abs(batch.clock.offset_us - 3600e6) <= batch.clock.round_trip_us + 1e5
    assert "t0ken" not in node.output.read_text()


@pytest.mark.parametrize("presented, trusted, status", [("localhost", "localhost", 0), ("localhost", "other", 1),
                                                        ("other", "other", 1)])
def test_tls_needs_the_right_authority_and_name(node, presented, trusted, status):
    for name in {presented, trusted}:
        subprocess.run(["openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                        "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.crt"], cwd=node.folder,
                       check=True, capture_output=True)
    node.receiver.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    node.receiver.tls.load_cert_chain(node.folder / f"{presented}.crt", node.folder / f"{presented}.key")
    url = node.receiver.url.replace("tcp://127.0.0.1", "tls+tcp://localhost")
    done = node.run("--check", "--aggregator", url, "--ca-file", node.folder / f"{trusted}.crt")
    assert (done.returncode, len(node.receiver.batches)) == (status, 1 - status), done.stdout


def test_events_still_arrive_while_the_spool_cannot_be_written(node):
    rank = node.rank()
    rank.log("before")
    node.start()
    node.receiver.wait("error", "before")
    resource.prlimit(node.agent.pid, resource.RLIMIT_FSIZE, (4096, resource.RLIM_INFINITY))
    rank.log("during")
    node.receiver.wait("error", "during")
    node.says("events wait in memory")
    assert "stored twice" in node.receiver.wait("gap", job="job-a").gap.reason
    resource.prlimit(node.agent.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    rank.log("after")
    node.receiver.wait("error", "after")
    node.stop()
    node.start()
    node.settle()
    assert node.errors() == ["before", "during", "after"]


@pytest.fixture
def fill_disk(node):
    """Puts the state folder on a small disk, and returns a function that takes all its free space."""
    node.state.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "state", node.state], check=True)

    def fill():
        with (node.state / "filler").open("ab", buffering=0) as filler, pytest.raises(OSError, match="No space"):
            while True:
                filler.write(bytes(1 << 20))
    yield fill
    subprocess.run(["umount", "--lazy", node.state], check=True)


@needs_namespaces
def test_agent_that_is_killed_on_a_full_disk_repeats_nothing(node, fill_disk):
    node.start()
    ranks = [node.rank() for _ in range(4)]
    # Each rank sends more than half of what the spool holds in reserve.
    for rank in ranks:
        fill_disk()
        append(rank.plog(), "".join(error_line(rank.pid, f"{EVIDENCE} {number} {'x' * 900}") for number in range(5000)))
        node.receiver.wait("mark", f"{EVIDENCE} 4999 ", pid=rank.pid)
        node.kill()
        node.start()
    node.settle()
    assert len(node.receiver.find("mark", EVIDENCE)) == 4 * 5000
    assert len(node.receiver.find("start", job="job-a")) == 4 and not node.receiver.find("gap", job="job-a")


def test_damaged_spool_is_set_aside_and_the_gap_is_stated(node):
    append(node.state / "spool.db", "not a database " * 100)
    node.start()
    assert "damaged" in node.receiver.wait("gap").gap.reason
    aside, = node.state.glob("spool.db.damaged-*[0-9]")
    assert aside.read_text().startswith("not a database") and str(aside) in node.output.read_text()


def test_spool_in_use_or_of_a_newer_release_is_refused(node):
    node.start()
    assert "another fd-agent uses" in node.run().stderr
    node.stop()
    sqlite3.connect(node.state / "spool.db").execute("PRAGMA user_version = 99").connection.close()
    refused = node.run()
    assert refused.returncode == 1 and "newer faultd" in refused.stderr


@pytest.mark.parametrize("flags, complaint", [
    (["--aggregator", "tcp://0.0.0.0:1"], "--insecure"),
    (["--aggregator", "tls+tcp://127.0.0.1:1"], "--ca-file"),
    (["--aggregator", "127.0.0.1:1"], "tcp://HOST:PORT"),
    (["--replay", "."], "--job"),
    (["--frobnicate"], "--frobnicate"),
])
def test_wrong_usage_is_explained(node, flags, complaint):
    done = node.run(*flags)
    assert done.returncode == 2 and complaint in done.stderr


def test_replay_sends_a_folder_and_ends_the_job(node):
    append(node.folder / "collected/process_log/debug/plog/plog-77_20260101000000000.log", error_line(77, "old news"))
    done = node.run("--replay", node.folder / "collected", "--job", "past")
    assert done.returncode == 0, done.stderr
    assert node.errors() == ["old news"]
    assert [(batch.replay.job, batch.replay.last) for batch in node.receiver.batches[-2:]] == [
        ("past", False), ("past", True)]
    assert "holds no log" in node.run("--replay", node.host, "--job", "past").stderr


def test_check_gives_remedies_and_changes_nothing(node):
    done = node.run("--check")
    assert done.returncode == 0 and "accepts node-7" in done.stdout and "give --hccn-tool" in done.stdout
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        done = node.run("--check", "--aggregator", f"tcp://127.0.0.1:{unused.getsockname()[1]}")
    assert done.returncode == 1 and "check that fd-aggregator listens" in done.stdout
    assert not node.state.exists()


def test_systemd_hears_of_readiness_the_watchdog_and_the_stop(node):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        name = f"faultd-test-{os.getpid()}"
        systemd.bind("\0" + name)
        systemd.settimeout(30)
        node.start(env={**os.environ, "NOTIFY_SOCKET": "@" + name, "WATCHDOG_USEC": "60000000"})
        node.stop()
        assert [systemd.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"STOPPING=1"]
