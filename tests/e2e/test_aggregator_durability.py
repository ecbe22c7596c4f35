"""Whatever was acknowledged is kept exactly once, through crashes, a full disk and damage."""
import random
import resource
import shutil
import signal
import sqlite3
import subprocess

import pytest

from tests.cluster import Cluster, wait_for
from tests.wire import STORED, UNAVAILABLE, Peer, event, rank_exits, rank_starts


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path) as running:
        yield running


def lines(first, count, size=10):
    """Their text does not compress well."""
    return [event(job="j", process="p", offset=i, text=random.Random(i).randbytes(size // 2).hex(), error={})
            for i in range(first, first + count)]


def offsets(cluster):
    return [int(item["offset"]) for item in cluster.json("events", "j") if item["type"] == "error"]


def test_a_batch_cut_anew_after_a_crash_adds_only_what_is_new(cluster):
    Peer(cluster).send(*lines(0, 5))
    cluster.aggregator.stop(signal.SIGKILL)
    assert "start fd-aggregator" in cluster.fdctl("jobs", status=1).stderr
    cluster.start_aggregator()
    peer = Peer(cluster)
    peer.sequence = 2
    assert peer.send(*lines(2, 6)).sequence == 8
    peer.sequence = 0
    peer.send(*lines(8, 1), spool_id="a new spool")
    assert offsets(cluster) == list(range(9))


def test_a_running_job_outlives_the_aggregator(cluster):
    Peer(cluster).send(*rank_starts("j", 0, 2), *rank_starts("j", 1, 2), rank_exits("j", 0))
    cluster.aggregator.stop(signal.SIGKILL)
    cluster.start_aggregator()
    assert (cluster.job("j")["state"], cluster.node("node-a")["state"]) == ("running", "awaited")
    peer = Peer(cluster)
    peer.send()
    peer.send(rank_exits("j", 1))
    assert cluster.final_report("j")["Verdict"]["ranks"] == 2


def test_a_bad_event_is_counted_and_one_of_a_later_release_is_kept(cluster):
    fact_999 = b"\xba\x3e\x02\x08\x01"
    Peer(cluster).send(*lines(0, 1), b"\xff\xff", event(job="j", process="p") + fact_999, *lines(1, 1))
    assert [item["type"] for item in cluster.json("events", "j")] == ["error", "unknown", "error", "gap"]
    cluster.fdctl("job", "end", "j")
    assert [gap["lost"] for gap in cluster.json("report", "j")["Verdict"]["gaps"]] == [1]


def test_a_damaged_row_costs_only_its_events(cluster):
    peer = Peer(cluster)
    for first in (0, 2, 4):
        peer.send(*lines(first, 2))
    cluster.aggregator.stop()
    with sqlite3.connect(cluster.state_dir / "faultd.db") as database:
        database.execute("UPDATE parcels SET events = x'00' WHERE last = "
                         "(SELECT last FROM parcels ORDER BY last DESC LIMIT 1 OFFSET 1)")
    database.close()
    cluster.start_aggregator()
    assert offsets(cluster) == [0, 1, 4, 5]
    assert "damaged on its disk" in cluster.json("report", "j")["Verdict"]["gaps"][0]["reason"]


def test_a_full_disk_refuses_batches_and_loses_none(cluster):
    peer = Peer(cluster)
    peer.send(*lines(0, 10))
    pid = cluster.aggregator.process.pid
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (500_000, resource.RLIM_INFINITY))
    big = lines(10, 900, size=1000)
    assert peer.offer(*big).status == UNAVAILABLE
    assert offsets(cluster) == list(range(10))
    assert cluster.json("report", "j")["Task_id"] == "j"
    assert "cannot write" in cluster.fdctl("job", "end", "j", status=1).stderr
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY, resource.RLIM_INFINITY))
    wait_for(lambda: peer.offer(*big).status == STORED, "the aggregator to write again")
    assert offsets(cluster) == list(range(910))


@pytest.mark.parametrize("kept_bytes", [0, 100_000])
def test_a_damaged_database_is_set_aside(cluster, kept_bytes):
    Peer(cluster).send(*lines(0, 900, size=500))
    cluster.aggregator.stop()
    path = cluster.state_dir / "faultd.db"
    damaged = path.read_bytes()[:kept_bytes].ljust(path.stat().st_size, b"\xa5")
    path.write_bytes(damaged)
    cluster.start_aggregator()
    assert [aside.read_bytes() for aside in cluster.state_dir.glob("faultd.db.damaged-*[0-9]")] == [damaged]
    assert "damaged file is kept" in cluster.aggregator.log()
    peer = Peer(cluster)
    peer.sequence = 900
    peer.send(*lines(900, 1))
    assert "damaged database" in cluster.json("report", "j")["Verdict"]["gaps"][0]["reason"]


def test_a_newer_database_and_a_second_aggregator_are_refused(cluster):
    def run(*flags):
        done = subprocess.run([*cluster.aggregator.command, *flags], capture_output=True, text=True, timeout=60)
        assert done.returncode == 1
        return done.stdout + done.stderr
    assert "another fd-aggregator" in run()
    cluster.aggregator.stop()
    database = sqlite3.connect(cluster.state_dir / "faultd.db")
    database.execute("PRAGMA user_version = 999")
    database.close()
    assert "newer faultd" in run()
    assert "newer faultd" in run("--check")


def test_a_backup_restores(cluster, tmp_path):
    Peer(cluster).send(*lines(0, 900, size=500))
    cluster.fdctl("job", "end", "j")
    report = cluster.json("report", "j")
    cluster.fdctl("backup", tmp_path / "copy.db")
    cluster.aggregator.stop()
    (cluster.state_dir / "faultd.db").unlink()
    shutil.copy(tmp_path / "copy.db", cluster.state_dir / "faultd.db")
    cluster.start_aggregator()
    assert (cluster.json("report", "j"), offsets(cluster)) == (report, list(range(900)))
