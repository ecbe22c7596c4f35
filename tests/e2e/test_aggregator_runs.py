"""Which job a launch belongs to when its id names a rendezvous, or when it has none; jobs' names."""

import pytest

from tests.cluster import Cluster, wait_for
from tests.old_database import downgrade
from tests.wire import Peer, event, now_us, rank_exits, rank_starts

S = 10**6


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("cluster")) as running:
        yield running


class Launch:
    """One launcher's two workers on a node, as a current agent reports them."""
    count = 0

    def __init__(self, peer, job, first_rank, network="host", at_us=None, **variables):
        Launch.count += 1
        self.peer, self.job, self.name, self.network = peer, job, f"launch-{Launch.count}", network
        self.ranks, self.attempt = [first_rank, first_rank + 1], 0
        self.variables = {"MASTER_ADDR": "10.0.0.1", "MASTER_PORT": "6000", "WORLD_SIZE": "4", **variables}
        self.start(at_us)

    def process(self, rank):
        return {"job": self.job, "process": f"{self.name}-{self.attempt}-{rank}"}

    def start(self, at_us=None):
        self.attempt += 1
        environment = [{"name": name, "value": value} for name, value in self.variables.items()]
        self.peer.send(*[event(**self.process(rank), time_us=at_us or now_us(), start={
            "uid": 1000, "world_rank": rank, "is_worker": True, "launch": self.name, "network": self.network,
            "environment": environment}) for rank in self.ranks])

    def communicate(self, generated_id):
        self.peer.send(*[event(**self.process(rank), identity={"step": "READY", "comm": "world", "rank": rank,
                                                               "generated_id": generated_id}) for rank in self.ranks])

    def end(self, at_us=None):
        self.peer.send(*[event(**self.process(rank), time_us=at_us or now_us(), exit={"status": 0})
                         for rank in self.ranks])


def peers(cluster, prefix, count):
    return [Peer(cluster, f"{prefix}-{number}") for number in range(count)]


def runs(cluster, rendezvous):
    """The names of each listed job's launches."""
    return {job["id"]: {each["start"].get("launch") for each in cluster.json("events", job["id"]) if "start" in each}
            for job in cluster.json("jobs") if job["id"].startswith(rendezvous)}


def test_a_run_that_follows_at_once_is_another_job_however_its_nodes_are_heard(cluster):
    a, b = peers(cluster, "again", 2)
    began_us = now_us() - 2 * S
    a1 = Launch(a, "again:6000", 0, at_us=began_us)
    assert cluster.job("again:6000")
    a2 = Launch(a, "again:6000", 0)
    a1.end()
    b1, b2 = Launch(b, "again:6000", 2, at_us=began_us), Launch(b, "again:6000", 2)
    a.send(event(job=a1.name, source="TrainLog", fault={"code": "late"}))
    assert runs(cluster, "again") == {"again:6000~1": {a1.name, b1.name}, "again:6000~2": {a2.name, b2.name}}
    assert ["late" in cluster.fdctl("events", job, "--json").stdout for job in ("again:6000~1", "again:6000")] == [
        True, False]
    assert "This is run 2" in cluster.fdctl("report", "again:6000").stdout


def test_a_launch_does_not_join_a_run_that_was_over(cluster):
    a, b = peers(cluster, "over", 2)
    Launch(a, "over", 0, at_us=now_us() - 30 * S).end(now_us() - 20 * S)
    Launch(b, "over", 2)
    assert len(runs(cluster, "over")) == 2


@pytest.mark.parametrize("job, first, second, count", [
    ("masters", {}, {"MASTER_ADDR": "10.0.0.2"}, 2),
    ("ports", {}, {"MASTER_PORT": "6001"}, 2),
    ("sizes", {}, {"WORLD_SIZE": "8"}, 2),
    ("containers", {"MASTER_ADDR": "localhost"}, {"MASTER_ADDR": "localhost", "network": "other"}, 2),
    ("bridges", {"LOCAL_WORLD_SIZE": "4"}, {"LOCAL_WORLD_SIZE": "4"}, 2),
    ("pods", {}, {"network": "other"}, 1),
    ("by-name", {}, {"MASTER_ADDR": "master-0"}, 1),
    ("at-home", {"MASTER_ADDR": "127.0.0.1"}, {"network": "other"}, 1),
])
def test_launches_are_one_job_only_if_they_can_meet(cluster, job, first, second, count):
    a, b = peers(cluster, job, 2)
    Launch(a, job, 0, **first)
    Launch(b, job, 2, **second)
    assert len(runs(cluster, job)) == count


@pytest.mark.parametrize("port, order", [(7001, 1), (7002, -1)])
def test_nodes_that_know_their_master_by_different_names_are_one_job(cluster, port, order):
    a, b, c = peers(cluster, f"alias{port}", 3)
    variables = {"MASTER_PORT": str(port), "WORLD_SIZE": "6"}
    local, real = f"{a.node}:{port}", f"10.0.0.1:{port}"
    expected = {}
    for run in 1, 2:
        launches = [Launch(a, local, 0, MASTER_ADDR="localhost", **variables), Launch(b, real, 2, "b", **variables)]
        for launch in launches[::order]:
            launch.communicate(f"generated-{port}-{run}")
        launches.append(Launch(c, real, 4, "c", **variables))
        for launch in launches:
            launch.end()
        expected[f"{real}~{run}"] = {launch.name for launch in launches}
        assert cluster.final_report(local) == cluster.final_report(real)
    assert (runs(cluster, real), runs(cluster, local)) == (expected, {})


@pytest.mark.parametrize("job, first_rank, variables, generated_id", [
    ("own-communicator", 2, {}, "another"),
    ("same-ranks", 0, {}, None),
    ("own-port", 2, {"MASTER_PORT": "6001"}, None),
])
def test_runs_that_lack_ranks_stay_apart_unless_they_fit_and_communicate(cluster, job, first_rank, variables,
                                                                         generated_id):
    a, b = peers(cluster, job, 2)
    Launch(a, f"{job}:a", 0, MASTER_ADDR="localhost").communicate(f"generated-{job}")
    Launch(b, f"{job}:b", first_rank, "b", **variables).communicate(generated_id or f"generated-{job}")
    assert len(runs(cluster, job)) == 2


def test_restarts_stay_one_job_with_a_new_port_and_a_new_node(cluster):
    a, b, c = peers(cluster, "elastic", 3)
    kept, lost = Launch(a, "elastic", 0), Launch(b, "elastic", 2)
    kept.end()
    lost.end()
    cluster.final_report("elastic")
    cluster.aggregator.stop()
    cluster.start_aggregator()
    kept.peer = Peer(cluster, "elastic-0")
    kept.peer.send()
    spare = Launch(Peer(cluster, c.node), "elastic", 2, MASTER_PORT="6001")
    kept.variables["MASTER_PORT"] = "6001"
    kept.start()
    kept.end()
    kept.job = "elastic:6002"
    kept.start()
    assert runs(cluster, "elastic") == {"elastic": {kept.name, lost.name, spare.name}}


def test_an_older_agent_shares_a_job_with_a_current_one(cluster):
    old, new = peers(cluster, "mixed", 2)
    old.send(*rank_starts("mixed", 0, 4))
    Launch(new, "mixed", 2)
    old.send(*rank_starts("mixed", 1, 4), event(source="TrainLog", fault={"code": "of a job without an id"}))
    assert list(runs(cluster, "mixed")) == ["mixed"]
    facts = cluster.json("events", "mixed")
    assert (sum("start" in each for each in facts), sum("fault" in each for each in facts)) == (4, 0)


def test_jobs_are_listed_and_found_by_name(cluster):
    peer = Peer(cluster, "named-0")
    for job, name in ("n1", "llama/7b \x1b[0m"), ("n2", "twice"), ("n3", "twice"), ("n4", "4711"):
        peer.send(event(job=job, process=job, start={"job_name": name, "owner": "team-a"}))
    assert (cluster.job("n2")["name"], cluster.job("n2")["owner"]) == ("twice", "team-a")
    table = cluster.fdctl("jobs").stdout
    assert ["n2", "twice", "team-a"] in [line.split()[:3] for line in table.splitlines()] and "\x1b" not in table
    assert cluster.json("report", "llama/7b \x1b[0m")["Verdict"]["job"] == "n1"
    assert "'n3', 'n2'" in cluster.fdctl("report", "twice", status=1).stderr
    assert "unknown job" in cluster.fdctl("report", "4711", status=1).stderr
    assert "unknown job" in cluster.fdctl("job", "end", "llama/7b \x1b[0m", status=1).stderr


def test_a_failed_attempt_is_listed_after_a_healthy_one(cluster):
    peer = Peer(cluster, "retried-0")
    peer.send(*rank_starts("retried", 0, 2), *rank_starts("retried", 1, 2), rank_exits("retried", 1, signal=9))
    peer.send(event(job="retried", process="p0", time_us=now_us() + S // 2, exit={"status": 1}))
    cluster.final_report("retried")
    for rank in range(2):
        peer.send(*rank_starts("retried", rank, 2, process=f"q{rank}"))
    peer.send(*[rank_exits("retried", rank, process=f"q{rank}") for rank in range(2)])
    cluster.final_report("retried")
    failed, = wait_for(lambda: cluster.job("retried")["failed_attempts"], "the second attempt")
    assert (failed["attempt"], failed["devices"]) == (1, ["retried-0 device-1"])
    assert "healthy (attempt 1 failed)" in cluster.fdctl("jobs").stdout


def test_a_database_of_the_first_release_keeps_its_jobs(tmp_path):
    with Cluster(tmp_path) as cluster:
        Peer(cluster).send(*rank_starts("old:6000", 0, 1), rank_exits("old:6000", 0))
        report = cluster.final_report("old:6000")
        cluster.aggregator.stop()
        downgrade(cluster, 1)
        cluster.start_aggregator()
        job = cluster.job("old:6000")
        assert (job["name"], job["failed_attempts"], cluster.json("report", "old:6000")) == (None, [], report)
        Launch(Peer(cluster, "node-b"), "old:6000", 0)
        assert [job["id"] for job in cluster.json("jobs")] == ["old:6000~2", "old:6000~1"]
        assert cluster.json("report", "old:6000~1") == report
