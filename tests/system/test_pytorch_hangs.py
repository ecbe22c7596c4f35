"""Real PyTorch jobs that hang or slow down, under real torchrun and real py-spy. `make bench` has the default times."""
import pytest

from tests.agent.mount import Mount
from tests.cluster import wait_for
from tests.pytorch.nodes import nodes_in
from tests.pytorch.troubled import TroubledJob, is_right, line_of


@pytest.fixture(scope="module")
def nodes(tmp_path_factory):
    with nodes_in(tmp_path_factory.mktemp("hangs"), "--hang-after", 9) as started:
        started.start_agents()
        yield started


@pytest.fixture(scope="module")
def job(nodes):
    """One for all tests, in their order."""
    return TroubledJob(nodes, "steady", "--style", "tqdm")


@pytest.fixture(autouse=True)
def training(nodes, job):
    job.wait_for_pace()
    wait_for(lambda: not nodes.cluster.json("alerts", "--firing"), "the last alert to clear", pause_s=0.2)


def test_a_slow_rank_is_named_with_its_function(job):
    job.wait_for_pace(5)
    began = job.begin("slower", 2, 3)
    alert = job.wait_for_alert(began).body
    job.end("slower", 2)
    assert (alert["reason"], alert["severity"], alert["rank"]) == ("slow", "warning", 2), alert["summary"]
    assert f"steady.py:{line_of('slower')} in augment" in alert["summary"]


@pytest.mark.parametrize("trouble, rank", [("loader", 3), ("lock", 0), ("loop", 1), ("stop", 2)])
def test_a_stuck_rank_is_named_with_its_line(job, trouble, rank):
    alert = job.wait_for_alert(job.begin(trouble, rank), reason="hung").body
    job.end(trouble, rank)
    assert is_right(alert, trouble, rank), alert["summary"]


def test_blocked_storage_is_named_with_its_mount(job):
    with Mount(job.folder / "server", job.folder / "mount", 0) as mount, mount.hung():
        alert = job.wait_for_alert(job.begin("storage", 1), reason="hung").body
        job.end("storage", 1)
    assert alert["rank"] == 1 and f"blocked on the storage at {job.folder / 'mount'} (fuse" in alert["summary"]


def test_a_checkpoint_is_a_pause(job):
    began = job.begin("checkpoint", 0)
    wait_for(lambda: job.progress().get("pause") == "checkpoint", "the pause", pause_s=0.5)
    job.end("checkpoint", 0)
    job.wait_for_pace()
    assert not [post for post in job.alerts(began) if post.body["reason"] == "hung"]


def test_the_stacks_of_a_skipped_collective_outlast_the_job(nodes, job):
    assert is_right(job.wait_for_alert(job.begin("skip", 3), reason="hung").body, "skip", 3)
    job.cancel()
    verdict = nodes.report()["Verdict"]
    assert verdict["findings"][0]["rank"] == 3, verdict["summary"]
    assert [group["rank_ranges"] for group in verdict["stacks"]["groups"]] == ["3", "0-2"]
