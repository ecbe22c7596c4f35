"""Real PyTorch jobs on gloo, under real launchers and real agents. Only their plog lines are composed."""
import json
import signal
import urllib.request

import pytest

from tests.cluster import wait_for
from tests.diag import NO_FAULT, codes
from tests.pytorch.nodes import JOB, NODES, nodes_in

RAISED = "raised ValueError: sample has 4097 tokens."
CULPRIT = "worker-1 device-1"


@pytest.fixture
def idle_nodes(tmp_path):
    with nodes_in(tmp_path) as nodes:
        yield nodes


@pytest.fixture
def nodes(idle_nodes):
    idle_nodes.start_agents()
    return idle_nodes


def expect_culprit(nodes, words, device=CULPRIT, rank=3, state="confirmed"):
    """The report and the last alert agree, and no alert has named another device. Returns the finding."""
    report = nodes.report()
    verdict = report["Verdict"]
    assert (verdict["state"], len(verdict["findings"])) == (state, 1), verdict["summary"]
    finding = verdict["findings"][0]
    assert (finding["devices"], finding["rank"]) == ([device], rank), verdict["summary"]
    assert words in verdict["summary"]
    alert = wait_for(lambda: next((each for each in nodes.alerts() if each["job_ended"]), None), "the last alert")
    assert [alert[key] for key in ("summary", "rank", "pid")] == [finding[key] for key in ("summary", "rank", "pid")]
    assert {name for each in nodes.alerts() for name in each["devices"]} == {device}
    return finding


def expect_no_fault(nodes, state):
    report = nodes.report()
    assert (report["Verdict"]["state"], report["Verdict"]["ranks"]) == (state, 4), report["Verdict"]["summary"]
    assert codes(report) == NO_FAULT
    assert not nodes.alerts()
    return report["Verdict"]


def test_a_clean_end_after_a_checkpoint(nodes):
    nodes.torchrun("checkpoint", "--culprit", 0, SLURM_JOB_ID="4412", SLURM_JOB_NAME="llama-7b")
    verdict = expect_no_fault(nodes, "healthy")
    assert (verdict["job"], verdict["job_name"], verdict["owner"]) == ("4412", "llama-7b", "root")
    assert [(each["rank"], each["name"]) for each in verdict["processes"]] == [
        (rank, f"worker-{rank // 2} device-{rank % 2}") for rank in range(4)]


def test_a_caught_exception_is_a_note(nodes):
    nodes.torchrun("catch")
    assert any("ValueError: sample has 4097 tokens" in note for note in expect_no_fault(nodes, "healthy")["notes"])


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_cancelled_job(nodes, how):
    nodes.torchrun("none", "--steps", 600)
    nodes.wait_for_training()
    nodes.send(how)
    expect_no_fault(nodes, "cancelled")


@pytest.mark.parametrize("fault, words", [("kill", "signal 9"), ("segfault", "signal 11"),
                                          ("loader", "Data loader worker died")])
def test_a_rank_or_its_loader_dies(nodes, fault, words):
    nodes.torchrun(fault)
    expect_culprit(nodes, words)


def test_a_rank_raises(nodes):
    nodes.torchrun("raise")
    finding = expect_culprit(nodes, f"Rank 3 ({CULPRIT}) {RAISED}")
    console = nodes.console("worker-1")
    assert (finding["action"], finding["blame"]) == ("fix-job", "job")
    assert f"(pid: {finding['pid']})" in console.read_text()
    assert finding["evidence"][0]["file"] == nodes.alerts()[0]["evidence_file"] == str(console)
    assert RAISED in nodes.alerts()[0]["summary"]

    collected = nodes.cluster.folder / "collected"
    for node in NODES:
        (collected / node).mkdir(parents=True)
        nodes.console(node).rename(collected / node / "train.log")
        nodes.log_root(node).rename(collected / node / "process_log")
    assert nodes.cluster.json("diag", "-i", collected)["Verdict"]["summary"] == finding["summary"]


def test_nodes_that_have_only_a_loopback_address_for_an_id_are_one_job(nodes):
    nodes.torchrun("raise", run_id="none")
    expect_culprit(nodes, RAISED)


def test_a_rank_raises_into_a_file_of_its_own(nodes):
    nodes.torchrun("raise", flags=["--tee", 3, "--log-dir", nodes.cluster.folder / "ranks"])
    expect_culprit(nodes, RAISED)


def test_a_rank_raises_and_leaves_after_its_victims(nodes):
    nodes.torchrun("raise-and-linger")
    expect_culprit(nodes, RAISED)


def test_a_rank_is_stopped_in_its_finally_block_before_its_exception_is_printed(nodes):
    nodes.torchrun("raise-and-clean-up")
    expect_culprit(nodes, "closed its communicators in mid-run", state="suspected")


def test_a_rank_raises_and_a_thread_keeps_it_alive(nodes):
    nodes.torchrun("raise-beside-a-thread")
    assert RAISED in nodes.webhook.wait(status="firing", rank=3).body["summary"]
    assert all(launcher.poll() is None for launcher in nodes.launchers)
    nodes.send(signal.SIGTERM)
    expect_culprit(nodes, RAISED)


def test_a_rank_exits_with_0_in_mid_run(nodes):
    nodes.torchrun("exit-0")
    expect_culprit(nodes, "exited with status 0")


def test_a_rank_dies_at_import(nodes):
    nodes.torchrun("import")
    nodes.webhook.wait(status="firing", rank=3)
    nodes.send(signal.SIGTERM)
    finding = expect_culprit(nodes, "No module named 'flash_spindle'", device="worker-1 device-Unknown")
    assert finding["nodes"] == ["worker-1"]


def test_a_restart_that_succeeds(nodes):
    nodes.torchrun("raise-once", flags=["--max-restarts", 1])
    verdict = nodes.report()["Verdict"]
    assert [attempt["state"] for attempt in verdict["attempts"]] == ["confirmed", "healthy"]
    assert RAISED in verdict["attempts"][0]["summary"]
    nodes.webhook.wait(status="resolved", resolution="recovered", rank=3)
    assert not nodes.cluster.json("alerts", "--firing")
    assert "healthy (attempt 1 failed)" in nodes.cluster.fdctl("jobs").stdout


def test_two_runs_on_one_address_and_port_are_two_jobs(nodes):
    nodes.torchrun("raise")
    nodes.wait()
    nodes.torchrun("none")
    second, first = nodes.ended_jobs(2)
    assert [(job["verdict"], job["ranks"], job["attempt"]) for job in (first, second)] == [
        ("confirmed", 4, 1), ("healthy", 4, 1)]
    assert {alert["status"] for alert in nodes.alerts()} == {"firing"}
    with urllib.request.urlopen(nodes.alerts()[0]["report_url"]) as answer:
        assert RAISED in json.load(answer)["Verdict"]["summary"]


def test_ranks_that_set_their_title_before_the_agent_started(idle_nodes):
    go_on = idle_nodes.cluster.folder / "go-on"
    idle_nodes.torchrun("none", "--title", "--until", go_on)
    idle_nodes.wait_for_training()
    idle_nodes.start_agents()
    wait_for(lambda: (idle_nodes.cluster.job(JOB) or {}).get("ranks") == 4, "the ranks to be found", pause_s=0.2)
    go_on.touch()
    verdict = expect_no_fault(idle_nodes, "healthy")
    assert all(each["device"] is not None for each in verdict["processes"])


def test_a_log_root_that_is_set_through_os_environ(nodes):
    nodes.torchrun("raise", "--log-root", "log", ASCEND_PROCESS_LOG_PATH=None)
    expect_culprit(nodes, RAISED)


def test_the_same_where_the_agent_is_told_of_no_log_folder(idle_nodes):
    idle_nodes.start_agents(any_root=True)
    idle_nodes.python("spawn", "raise", "--culprit", 1, "--log-root", "log", ASCEND_PROCESS_LOG_PATH=None,
                      FD_JOB_ID="tuning")
    expect_culprit(idle_nodes, RAISED, device="worker-0 device-1", rank=1)


def test_a_ray_job_that_ends_well(nodes):
    nodes.python("ray", "none")
    assert nodes.report()["Verdict"]["summary"] == "The job ended cleanly."
    assert not nodes.alerts()


@pytest.mark.parametrize("launcher", ["spawn", "fork", "ray"])
def test_other_launchers_whose_workers_set_their_title(nodes, launcher):
    nodes.python(launcher, "raise", "--culprit", 1, "--title", FD_JOB_ID="tuning")
    expect_culprit(nodes, RAISED, device="worker-0 device-1", rank=1)
    assert nodes.ended_jobs()[0]["id"] == "tuning"
