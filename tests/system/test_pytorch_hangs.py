"""Real PyTorch jobs that hang or slow down, under real torchrun and real py-spy. `make bench` has the default times."""
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.agent.mount import Mount
from tests.cluster import wait_for
from tests.pytorch.nodes import nodes_in
from tests.pytorch.troubled import TroubledJob, is_right, line_of

RANK_OF = {"loader": 3, "lock": 0, "loop": 1, "stop": 2, "storage": 1, "skip": 3, "slower": 2}


def hang(job, trouble):
    """Returns the first alert."""
    job.wait_for_pace()
    alert = job.wait_for_alert(job.begin(trouble, RANK_OF[trouble]), reason="hung").body
    job.end(trouble, RANK_OF[trouble])
    return alert


def hang_in_turn(job, *troubles):
    alerts = {}
    for trouble in troubles:
        job.wait_until_clear()
        alerts[trouble] = hang(job, trouble)
    return alerts


def pause_then_hang(job):
    job.wait_for_pace(3)
    job.begin("checkpoint", 0)
    wait_for(lambda: job.progress().get("pause") == "checkpoint", "the pause", pause_s=0.5)
    job.end("checkpoint", 0)
    job.wait_for_pace()
    in_pause = [post.body for post in job.alerts() if post.body["reason"] == "hung"]
    with Mount(job.folder / "server", job.folder / "mount", 0) as mount, mount.hung():
        storage = hang(job, "storage")
    return {"checkpoint": in_pause, "storage": storage, **hang_in_turn(job, "stop")}


def hang_until_cancelled(job):
    job.wait_for_pace(3)
    alerts = hang_in_turn(job, "loader", "lock", "loop", "skip")
    job.cancel()
    return {**alerts, "report": job.nodes.cluster.final_report(job.name)}


def slow_down(job):
    job.wait_for_pace(5)
    return {"slower": job.wait_for_alert(job.begin("slower", RANK_OF["slower"], 3), 180, rank=RANK_OF["slower"]).body}


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    """What came of each trouble. Three jobs wait side by side."""
    with nodes_in(tmp_path_factory.mktemp("hangs"), "--hang-after", 9, jobs=3) as nodes, ThreadPoolExecutor() as pool:
        nodes.start_agents()
        runs = [pool.submit(hang_until_cancelled, TroubledJob(nodes, "bar", "--style", "tqdm")),
                pool.submit(pause_then_hang, TroubledJob(nodes, "megatron", "--style", "megatron")),
                pool.submit(slow_down, TroubledJob(nodes, "plain", "--ddp"))]
        return {trouble: result for run in runs for trouble, result in run.result().items()}


@pytest.mark.parametrize("trouble", ["loader", "lock", "loop", "stop", "skip", "storage"])
def test_a_stuck_rank_is_named_with_its_line(seen, trouble):
    assert is_right(seen[trouble], trouble, RANK_OF[trouble]), seen[trouble]["summary"]


def test_blocked_storage_is_named_with_its_mount(seen):
    assert "/megatron/mount (fuse" in seen["storage"]["summary"]


def test_a_checkpoint_is_a_pause(seen):
    assert seen["checkpoint"] == []


def test_a_slow_rank_is_named_with_its_function(seen):
    assert (seen["slower"]["reason"], seen["slower"]["severity"]) == ("slow", "warning")
    assert f"steady.py:{line_of('slower')} in augment" in seen["slower"]["summary"]


def test_the_stacks_outlast_the_job(seen):
    verdict = seen["report"]["Verdict"]
    assert verdict["findings"][0]["rank"] == RANK_OF["skip"], verdict["summary"]
    assert [group["rank_ranges"] for group in verdict["stacks"]["groups"]] == ["3", "0-2"]
