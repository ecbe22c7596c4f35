"""Garbage in a random page of a spool or a database, which shows only when that page is needed."""
import random
import signal

import pytest

from tests.agent.node import Rank, append, error_line
from tests.chaos.load import EVIDENCE
from tests.cluster import Cluster, wait_for

PAGE_BYTES, LINES = 4096, 2000


def spoil(path, seed):
    """Returns the garbage."""
    chance = random.Random(seed)
    garbage = chance.randbytes(PAGE_BYTES)
    used_bytes = len(path.read_bytes().rstrip(b"\0"))
    with path.open("r+b") as file:
        file.seek(int(chance.random() ** 3 * used_bytes / PAGE_BYTES) * PAGE_BYTES)
        file.write(garbage)
    return garbage


def stored_lines(cluster):
    events = cluster.json("events", "job-a") if cluster.job("job-a") else []
    return {event["text"] for event in events if EVIDENCE in event.get("text", "")}


def write_lines(rank):
    append(rank.plog(), "".join(error_line(rank.pid, f"{EVIDENCE} {number}") for number in range(LINES)))


def is_set_aside(folder, garbage, daemon):
    kept = list(folder.glob("*.damaged-*[0-9]"))
    return bool(kept) and garbage in kept[0].read_bytes() and kept[0].name in daemon.log()


@pytest.mark.parametrize("seed", range(6))
def test_a_damaged_spool_with_a_backlog(tmp_path, seed):
    with Cluster(tmp_path) as cluster:
        agent, spool = cluster.start_agent("n0", "--plog-dir", tmp_path), tmp_path / "agent-n0/spool.db"
        cluster.aggregator.stop(signal.SIGKILL)
        rank = Rank(tmp_path / "logs", {}, ())
        write_lines(rank)
        wait_for(lambda: f"{EVIDENCE} {LINES - 1}".encode() in spool.with_name("spool.db-wal").read_bytes(),
                 "the backlog")
        agent.stop()
        garbage = spoil(spool, seed)
        cluster.start_aggregator()
        agent = cluster.start_agent("n0", "--plog-dir", tmp_path)
        wait_for(lambda: cluster.job("job-a"), "the job")
        rank.exit()
        gaps = cluster.final_report("job-a")["Verdict"]["gaps"]
        if len(stored_lines(cluster)) < LINES:
            assert is_set_aside(spool.parent, garbage, agent)
            assert any("spool was damaged" in gap["reason"] for gap in gaps)


@pytest.mark.parametrize("seed", range(6))
def test_a_damaged_database_with_a_running_job(tmp_path, seed):
    with Cluster(tmp_path) as cluster:
        cluster.start_agent("n0", "--plog-dir", tmp_path)
        rank = Rank(tmp_path / "logs", {}, ())
        write_lines(rank)
        wait_for(lambda: len(stored_lines(cluster)) == LINES, "the lines", pause_s=0.5)
        cluster.aggregator.stop()
        garbage = spoil(cluster.state_dir / "faultd.db", seed)
        cluster.start_aggregator()
        rank.exit()
        later = Rank(tmp_path / "logs", {"FD_JOB_ID": "later"}, ())
        wait_for(lambda: later.log("hello") or cluster.fdctl("report", "later", status=None).returncode == 0,
                 "a later job", pause_s=0.5)
        later.exit()
        events = cluster.fdctl("events", "job-a", "--json", status=None).stdout
        if events.count(EVIDENCE) < LINES:
            wait_for(lambda: is_set_aside(cluster.state_dir, garbage, cluster.aggregator), "the file to be kept")
