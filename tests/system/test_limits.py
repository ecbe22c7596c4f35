"""Each stated limit at its real size, with the real programs held to a cap on memory and CPU time."""
import json
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests import wire
from tests.agent.node import append, error_line
from tests.agent.receiver import until
from tests.chaos.load import EVIDENCE
from tests.cluster import PATIENCE_S, PROGRAMS, Cluster, wait_for
from tests.limits import require
from tests.wire import Peer, event

pytest_plugins = ["tests.agent.fixtures"]

MIB = 1 << 20
PROCESS_EVENTS, NODES, JOB_RANKS = 10_000, 16_384, 262_144
MINUTE_RESERVE = 32
SENDERS = 64


@pytest.fixture(autouse=True)
def room(tmp_path):
    """For the largest: a million names in memory, an aggregator of a gigabyte, and a full spool with its logs."""
    require("The limits at their real size", memory_mb=2000, disk_mb=2000, descriptors=16384, folder=tmp_path)


def capped(memory_mib, cpu_s):
    """A command prefix. Stacks count as data, and nng starts a thread for each core."""
    return ["prlimit", f"--data={(memory_mib + os.cpu_count()) * MIB}", f"--stack={MIB}", f"--cpu={cpu_s}"]


def evidence(rank, count, padding=0):
    return error_line(rank.pid, EVIDENCE + "." * padding) * count


def lost(events):
    """Later copies of a gap replace the earlier ones."""
    return sum({(gap.process, gap.gap.reason, gap.time_us): gap.gap.lost for gap in events}.values())


def stated_loss(cluster):
    return sum(gap["lost"] for gap in cluster.final_report("j")["Verdict"]["gaps"])


def test_a_line_of_256_mib_is_cut(node):
    rank = node.rank()
    rank.log("before")
    with rank.plog().open("a") as file:
        file.writelines(["x" * MIB] * 256 + ["\n"])
    rank.log("after")
    node.start(prefix=capped(128, 20))
    node.receiver.wait("error", "after")
    assert "64 KiB" in node.receiver.wait("gap").gap.reason
    rank.plog().unlink()


def test_the_agent_keeps_the_earliest_events_of_a_process_and_counts_the_rest(node):
    rank = node.rank()
    rank.log("hello")
    for serial in range(1, 51):
        rank.plog(serial).write_text(evidence(rank, 4000))
    node.start(prefix=capped(128, 20))
    node.receiver.wait("start")
    rank.exit()
    node.receiver.wait("exit")
    kept = len(node.receiver.find("mark", EVIDENCE))
    assert PROCESS_EVENTS - 100 < kept <= PROCESS_EVENTS + 100
    assert lost(node.receiver.find("gap")) == pytest.approx(200_000 - kept, abs=100)


def test_the_aggregator_does_the_same_across_a_restart(tmp_path):
    def flood(peer, first, last):
        for start in range(first, last, 4096):
            peer.send(*(event(job="j", process="p0", offset=i, error={}) for i in range(start, start + 4096)))
    with Cluster(tmp_path, prefix=capped(128, 20)) as cluster:
        peer = Peer(cluster)
        peer.send(*wire.rank_starts("j", 0, 1))
        flood(peer, 0, 16 * 4096)
        cluster.fdctl("job", "end", "j")
        assert stated_loss(cluster) == pytest.approx(16 * 4096 - PROCESS_EVENTS - MINUTE_RESERVE, abs=10)
        cluster.aggregator.stop()
        cluster.start_aggregator()
        peer = Peer(cluster)
        peer.send()
        peer.send(*wire.rank_starts("j", 1, 2))
        flood(peer, 16 * 4096, 17 * 4096)
        peer.send(wire.rank_exits("j", 1))
        assert stated_loss(cluster) == pytest.approx(17 * 4096 - PROCESS_EVENTS - MINUTE_RESERVE, abs=10)


def test_the_spool_stays_under_512_mib_and_counts_what_it_drops(node):
    def spool_bytes():
        return sum(path.stat().st_size for path in node.state.glob("spool.db*"))
    ranks = [node.rank() for _ in range(30)]
    ranks[0].log("hello")
    # Events just over half a page waste the most room.
    ranks[0].plog().write_text(evidence(ranks[0], 9000, padding=2000))
    for rank in ranks[1:]:
        os.link(ranks[0].plog(), rank.plog())
    node.receiver.refusal = "away"
    node.start("--verbose", prefix=capped(160, 90))
    until(lambda: node.output.read_text().count("logs to") == len(ranks))
    sizes = []
    wait_for(lambda: sizes.append(spool_bytes()) or "spool is full" in node.output.read_text(), "a full spool", 600)
    for rank in ranks:
        rank.exit()
    node.receiver.refusal = None
    wait_for(lambda: sizes.append(spool_bytes()) or len(node.receiver.find("exit")) == len(ranks), "exits", 600, 1)
    assert 256 * MIB < max(sizes) <= 512 * MIB
    dropped = sum(gap.gap.lost for gap in node.receiver.find("gap", job="job-a"))
    assert len(node.receiver.find("mark", EVIDENCE)) + dropped == pytest.approx(30 * 9000, abs=100)
    until(lambda: spool_bytes() < 64 * MIB)


@pytest.fixture
def logs_in_memory(node):
    node.logs.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "nr_inodes=0,size=64m", "logs", node.logs], check=True)
    yield
    subprocess.run(["umount", "--lazy", node.logs], check=True)


def test_a_million_files_of_one_user_stall_no_other(node, logs_in_memory):
    flooders = [node.rank(node.logs / "flood", options={"user": 65534, "cwd": "/"}, FD_JOB_ID="flood")
                for _ in range(8)]
    first = flooders[0].plog()
    append(first, "")
    os.chown(first, 65534, 65534)
    folder = os.open(first.parent, os.O_DIRECTORY)
    for serial in range(1, 1_000_000):
        pid = flooders[serial // 10 % len(flooders)].pid if serial % 10 == 0 else 5_000_000 + serial
        os.link(first.name, f"plog-{pid}_{serial}.log", src_dir_fd=folder, dst_dir_fd=folder)
    os.close(folder)
    node.start(prefix=[*capped(160, 60), "--nofile=16384"])
    until(lambda: len(node.receiver.find("gap", job="flood")) == len(flooders))
    assert all("too many log files" in event.gap.reason for event in node.receiver.find("gap"))
    bystander = node.rank(node.logs / "quiet")
    bystander.log("heard")
    node.receiver.wait("error", "heard")
    for rank in bystander, *flooders:
        rank.exit()
        node.receiver.wait("exit", pid=rank.pid)


@pytest.mark.parametrize("port, opening", [
    ("agent_port", wire.GREETING + (1 << 40).to_bytes(8, "big")),
    ("http_port", b"POST /api/v1/backup HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1099511627776\r\n\r\n"),
    ("http_port", b"POST /api/v1/backup HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\nfffffff\r\n"),
    ("http_port", b"GET /"),
], ids=["batch", "body", "chunked body", "request line"])
def test_an_endless_request_is_cut_off(tmp_path, port, opening):
    with Cluster(tmp_path, prefix=capped(128, 10)) as cluster:
        with socket.create_connection(("127.0.0.1", getattr(cluster, port)), PATIENCE_S) as sender:
            with pytest.raises(ConnectionError):
                sender.sendall(opening + b"x" * 64 * MIB)
        Peer(cluster).send()
        assert cluster.node("node-a")["state"] == "reporting"


def test_one_node_too_many_is_refused(tmp_path):
    with Cluster(tmp_path, prefix=capped(160, 90)) as cluster:
        peer = Peer(cluster)
        peer.send(node="n0")

        def enlist(first):
            sender = Peer(cluster)
            for number in range(first, NODES, SENDERS):
                sender.send(node=f"n{number}")

        # A large fleet's batches wait to share a commit, so one sender alone would take minutes.
        with ThreadPoolExecutor(SENDERS) as senders:
            list(senders.map(enlist, range(SENDERS)))
        assert peer.offer(node="extra").status == wire.TOO_MANY_NODES
        peer.send(*wire.rank_starts("j", 0, 1), node="n7")
        assert cluster.json("report", "j")["Verdict"]["ranks"] == 1


def test_ranks_past_the_limit_are_counted(tmp_path):
    ranks_per_node, extra = 4096, 4096
    starts = [event(job="j", process=f"p{number}", start={"uid": 1}) for number in range(ranks_per_node)]
    with Cluster(tmp_path, prefix=capped(1024, 120)) as cluster:
        peer = Peer(cluster)
        for number in range((JOB_RANKS + extra) // ranks_per_node):
            peer.send(*starts, node=f"n{number}")
        cluster.fdctl("job", "end", "j")
        assert stated_loss(cluster) == extra


def nested(depth):
    return '{"knowledge-repository": {}, "deep": ' + "[" * (depth - 1) + "]" * (depth - 1) + "}"


def sized(size):
    return json.dumps({"knowledge-repository": {}}).ljust(size)


@pytest.mark.parametrize("write, amount, refusal", [
    (nested, 64, ""), (nested, 65, "nested more than 64"), (nested, 10_000_000, "nested more than 64"),
    (sized, 32 * MIB, ""), (sized, 32 * MIB + 1, "32 MiB"),
])
def test_a_catalogue_is_taken_up_to_its_limits(tmp_path, write, amount, refusal):
    catalog = tmp_path / "kg-config.json"
    catalog.write_text(write(amount))
    (tmp_path / "train.log").write_text("hello\n")
    done = subprocess.run([*capped(128, 10), PROGRAMS / "fdctl", "single-diag", "--train_log", tmp_path / "train.log",
                           "-o", tmp_path / "out", "--catalog", catalog], capture_output=True, text=True)
    assert done.returncode == bool(refusal) and refusal in done.stderr, done.stderr
