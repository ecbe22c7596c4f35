"""One side loses what the other has had acknowledged. Real agents then send it again, or the report has a gap."""
import contextlib
import os
import random
import shutil
import signal
import sqlite3
import urllib.request

import pytest

from tests import damage
from tests.agent.node import Rank
from tests.cluster import Cluster, wait_for
from tests.sim.live import SimulatedServers
from tests.wire import Peer, event, now_us, rank_exits, rank_starts

CULPRIT, DEVICE = 11, "worker-1 device-3"


@pytest.fixture
def cluster(tmp_path):
    with Cluster(tmp_path) as running:
        yield running


def verdict(cluster, job="job"):
    return cluster.json("report", job)["Verdict"] if cluster.job(job) else {"findings": [], "gaps": [], "ranks": 0}


def blamed(found):
    return [device for finding in found["findings"] for device in finding["devices"]]


def reasons(found):
    return " ".join(gap["reason"] for gap in found["gaps"])


def nodes_that_sent_again(found):
    return {gap["node"] for gap in found["gaps"] if "sent them again" in gap["reason"]}


def harm_database(cluster, harm, seed=0):
    cluster.aggregator.stop(signal.SIGKILL)
    harm(cluster.state_dir / "faultd.db", random.Random(seed))
    cluster.start_aggregator()


def change_block(path, chance):
    damage.change_value(path, chance, "parcels", "events", damage.evidence_of("job"))


def drop_block(path, chance):
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute(f"DELETE FROM parcels WHERE rowid = (SELECT min(rowid) FROM parcels WHERE "
                         f"{damage.evidence_of('job')})")


def test_a_confirmed_fault_outlives_each_loss_of_the_database(cluster):
    servers = SimulatedServers(cluster, 2)
    with servers.running("job", "rank-killed", "--culprit", CULPRIT, "--exec-timeout", 900, "--warm-up", 1):
        wait_for(lambda: verdict(cluster).get("state") == "confirmed", "the fault")
        for harm in damage.lose_log, damage.cut_to_nothing, damage.overwrite_header, change_block, drop_block:
            before = [agent.log().count("sending again") for agent in cluster.agents.values()]
            harm_database(cluster, harm)
            wait_for(lambda: all(agent.log().count("sending again") > count
                                 for agent, count in zip(cluster.agents.values(), before)), harm.__name__)
            wait_for(lambda: len(nodes_that_sent_again(found := verdict(cluster))) == 2 and (
                found["state"], found["ranks"], blamed(found)) == ("confirmed", 16, [DEVICE]), harm.__name__)
    found = cluster.final_report("job")["Verdict"]
    assert (found["state"], blamed(found)) == ("confirmed", [DEVICE])
    with urllib.request.urlopen(f"{cluster.server}/metrics") as answer:
        assert b"\nfaultd_event_losses_total 2\n" in answer.read()


def forget_sent_events(path, chance):
    """As in a spool that an older agent has left."""
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.executescript("DELETE FROM sent; DELETE FROM owners WHERE owner != '';"
                               "UPDATE owners SET dropped = (SELECT acknowledged FROM identity), dropped_us = 1")


@pytest.mark.parametrize("is_kept", [True, False])
def test_a_hang_after_the_database_was_replaced_names_its_device(cluster, is_kept):
    servers = SimulatedServers(cluster, 2)
    with servers.running("job", "host-hang-without-heartbeat", "--culprit", CULPRIT, "--exec-timeout", 2,
                         "--warm-up", 8):
        wait_for(lambda: verdict(cluster)["ranks"] == 16 and "READY" in cluster.fdctl("events", "job", "--json").stdout,
                 "the ranks")
        cluster.aggregator.stop(signal.SIGKILL)
        for node, agent in {} if is_kept else cluster.agents.items():
            agent.stop()
            forget_sent_events(cluster.folder / f"agent-{node}/spool.db", None)
            agent.start()
        damage.overwrite_header(cluster.state_dir / "faultd.db", random.Random(0))
        cluster.start_aggregator()
        wait_for(lambda: blamed(verdict(cluster)) == [DEVICE], "the hang")
    assert ("sent them again" in reasons(verdict(cluster))) == is_kept


def test_a_job_that_hangs_in_silence_is_found_again(tmp_path):
    with Cluster(tmp_path, "--hang-after", 3) as cluster:
        servers = SimulatedServers(cluster, 1)
        (servers.logs / "worker-0/py-spy").mkdir(parents=True)
        with servers.running("job", "silent-loader", "--culprit", 3, "--warm-up", 3, "--speed", 50,
                             "--exec-timeout", 900):
            wait_for(lambda: blamed(verdict(cluster)), "the hang")
            harm_database(cluster, damage.cut_to_nothing)
            wait_for(lambda: blamed(verdict(cluster)) == ["worker-0 device-3"], "the hang again")


def test_an_alarm_of_an_idle_device_stands_again(cluster):
    tools = SimulatedServers(cluster, 1).nodes[0]
    tools.set("3.link", f"{now_us() // 10**6} DOWN")

    def state():
        return {device["device"]: device["port"] for device in (cluster.node("worker-0") or {}).get("devices", [])}
    wait_for(lambda: state().get(3) == "down", "the port")
    before = state()
    harm_database(cluster, damage.delete)
    wait_for(lambda: state() == before, "the same ports")


def start_ranks(cluster, count):
    ranks = [Rank(cluster.folder / "logs", {"FD_JOB_ID": "job"}, ()) for _ in range(count)]
    for rank in ranks:
        rank.log("hello")
    wait_for(lambda: cluster.job("job") and count == sum(
        item["type"] == "error" for item in cluster.json("events", "job")), "the ranks")
    return ranks


@pytest.mark.parametrize("harm", [damage.cut_to_nothing, damage.delete, damage.empty_folder, damage.lose_log])
def test_a_rank_that_died_is_missed_though_the_spool_is_lost(cluster, harm):
    agent = cluster.start_agent("n0", "--plog-dir", cluster.folder)
    dead, alive = start_ranks(cluster, 2)
    agent.stop(signal.SIGKILL)
    dead.process.kill()
    dead.process.wait()
    harm(cluster.folder / "agent-n0/spool.db", None)
    agent.start()
    wait_for(lambda: "ended unseen" in reasons(verdict(cluster)), "the gap")
    assert verdict(cluster)["state"] != "healthy" and cluster.job("job")["state"] == "running"
    alive.log("later")
    alive.process.terminate()
    alive.process.wait()
    assert cluster.final_report("job")["Verdict"]["state"] not in ("healthy", "cancelled")
    exits = [item["exit"] for item in cluster.json("events", "job") if item["type"] == "exit"]
    assert [ending.get("presumed", False) for ending in exits] == [True, False]
    assert "later" in cluster.fdctl("events", "job").stdout


def test_a_state_folder_that_is_put_back_gives_out_no_number_twice(cluster, tmp_path):
    agent, state = cluster.start_agent("n0", "--plog-dir", cluster.folder), cluster.folder / "agent-n0"
    agent.stop()
    shutil.copytree(state, tmp_path / "copy")
    agent.start()
    for rank in start_ranks(cluster, 3):
        rank.exit()
    cluster.final_report("job")
    agent.stop()
    shutil.rmtree(state)
    os.rename(tmp_path / "copy", state)
    agent.start()
    rank = Rank(cluster.folder / "logs", {"FD_JOB_ID": "next"}, ())
    rank.log("hello")
    wait_for(lambda: cluster.job("next"), "the next job")
    rank.exit()
    assert "earlier state" in agent.log()
    assert {"start", "error", "exit"} <= {item["type"] for item in cluster.final_report("next") and cluster.json(
        "events", "next")}


def test_a_changed_row_of_the_spool_costs_one_event(cluster):
    agent = cluster.start_agent("n0", "--plog-dir", cluster.folder)
    rank, = start_ranks(cluster, 1)
    cluster.aggregator.stop()
    for word in "first", "second", "third":
        rank.log(word)
    wait_for(lambda: b"third" in (cluster.folder / "agent-n0/spool.db-wal").read_bytes(), "the backlog")
    agent.stop()
    spool = cluster.folder / "agent-n0/spool.db"
    spool.write_bytes(spool.read_bytes().replace(b"second", b"secret"))
    cluster.start_aggregator()
    agent.start()
    rank.exit(1)
    assert [gap["lost"] for gap in cluster.final_report("job")["Verdict"]["gaps"] if gap["lost"]] == [1]
    stored = cluster.fdctl("events", "job").stdout
    assert "first" in stored and "third" in stored and "secret" not in stored


def test_an_agent_that_cannot_tell_leaves_a_gap(cluster):
    """The first release's batches do not say what was acknowledged."""
    peer = Peer(cluster)
    peer.send(*rank_starts("job", 0, 2), *rank_starts("job", 1, 2), rank_exits("job", 1, signal=9))
    harm_database(cluster, damage.cut_to_nothing)
    later = Peer(cluster)
    later.sequence = peer.sequence
    later.send(event(job="job", source="console", error={}), rank_exits("job", 0, signal=15))
    found = cluster.final_report("job")["Verdict"]
    assert found["state"] == "undetermined" and "earlier events were lost" in reasons(found)


def test_no_changed_block_passes_or_moves_the_blame(cluster, tmp_path):
    """Nobody sends the events of this job again."""
    planted = tmp_path / "planted"
    for node, ranks in ("a", range(8)), ("b", range(8, 16)):
        Peer(cluster, node).send(*(item for rank in ranks for item in rank_starts("job", rank, 16)))
    assert verdict(cluster)["state"] == "healthy"
    cluster.aggregator.stop()
    shutil.copytree(cluster.state_dir, planted)
    for seed in range(6):
        shutil.copy(planted / "faultd.db", cluster.state_dir)
        change_block(cluster.state_dir / "faultd.db", random.Random(seed))
        cluster.start_aggregator()
        found = verdict(cluster)
        assert (found["state"], blamed(found)) == ("undetermined", [])
        assert {gap["node"] for gap in found["gaps"] if "damaged on its disk" in gap["reason"]} == {"a", "b"}
        cluster.aggregator.stop()
    cluster.start_aggregator()


def test_the_events_of_an_ended_job_have_a_gap_in_place_of_a_changed_block(cluster):
    peer = Peer(cluster)
    for rank in range(4):
        peer.send(*rank_starts("job", rank, 4), rank_exits("job", rank))
    before, count = cluster.final_report("job")["Verdict"], len(cluster.json("events", "job"))
    cluster.aggregator.stop()
    change_block(cluster.state_dir / "faultd.db", random.Random(0))
    cluster.start_aggregator()
    events = cluster.json("events", "job")
    lost, = [int(item["gap"]["lost"]) for item in events if item["type"] == "gap"]
    assert len(events) - 1 + lost == count
    assert verdict(cluster) == before


def test_a_changed_report_is_made_anew(cluster):
    Peer(cluster).send(*rank_starts("job", 0, 2), *rank_starts("job", 1, 2), rank_exits("job", 1, signal=11),
                       rank_exits("job", 0, signal=15))
    before = cluster.final_report("job")["Verdict"]
    cluster.aggregator.stop()
    path = cluster.state_dir / "faultd.db"
    path.write_bytes(path.read_bytes().replace(b"node-a device-1", b"node-a device-7"))
    cluster.start_aggregator()
    assert blamed(verdict(cluster)) == blamed(before) == ["node-a device-1"]
    assert "stored report of job job is damaged" in cluster.aggregator.log()


def test_a_presumed_exit_counts_once_and_only_from_the_same_machine(cluster):
    peer = Peer(cluster)
    peer.send(*(event(job="job", process=name, time_us=now_us() - 100_000_000, start={"boot": 7})
                for name in ("gone", "rebooted", "twin", "exited")), rank_exits("job", 0, process="exited"))
    assert sorted(peer.send().live_processes) == ["gone", "rebooted", "twin"]
    for name, boot, uptime_s in ("gone", 7, 900), ("rebooted", 8, 50), ("twin", 8, 900), ("exited", 7, 900):
        peer.send(event(process=name, exit={"presumed": True, "boot": boot, "uptime_s": uptime_s}))
    assert peer.send().live_processes == ["twin"]
    assert [item["process"] for item in cluster.json("events", "job") if item["type"] == "exit"] == [
        "exited", "gone", "rebooted"]


def test_a_job_that_lacks_ranks_is_told_of_a_lost_spool(cluster):
    def start(job, size):
        environment = [{"name": "WORLD_SIZE", "value": str(size)}]
        return event(job=job, process=job, time_us=now_us() - 9_000_000,
                     start={"world_rank": 0, "environment": environment})
    Peer(cluster, "new").send()
    Peer(cluster, "lost").send()
    Peer(cluster, "lost").send(spool_id="another")
    Peer(cluster).send(start("job", 2), start("whole", 1))
    wait_for(lambda: [gap["node"] for gap in verdict(cluster)["gaps"]] == ["lost"], "the gap")
    assert (verdict(cluster)["state"], verdict(cluster, "whole")["state"]) == ("undetermined", "healthy")
