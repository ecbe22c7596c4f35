"""Logs on a mount that stops answering. A FUSE server that is stopped plays the part."""
import signal

import pytest

from tests.agent.mount import Mount
from tests.agent.node import FAULT, append
from tests.agent.receiver import until
from tests.cluster import Cluster

pytest_plugins = ["tests.agent.fixtures"]


@pytest.fixture(params=[0, 1], ids=["uncached", "cached"])
def mount(node, request):
    with Mount(node.folder / "server", node.logs / "shared", request.param) as mount:
        yield mount


def stall_gap(node, **fields):
    return until(lambda: [gap for gap in node.receiver.find("gap", **fields) if "does not answer" in gap.gap.reason])[0]


def test_other_logs_exits_and_heartbeats_go_on_and_nothing_is_lost(node, mount):
    stuck, dying = node.rank(mount.path), node.rank(mount.path)
    local = node.rank(FD_JOB_ID="local")
    for rank in stuck, dying:
        rank.log("before")
    node.start()
    until(lambda: node.errors() == ["before"] * 2)
    with mount.hung():
        mount.log(stuck, "meanwhile")
        mount.log(dying, "last words")
        # Until the kernel's cache has expired, writes behind the mount do not show.
        assert stall_gap(node, job="job-a").file.startswith(str(mount.path))
        dying.process.kill()
        local.log("local")
        node.receiver.wait("error", "local")
        assert node.receiver.wait("exit", pid=dying.pid).exit.signal == signal.SIGKILL
        heard = len(node.receiver.batches)
        until(lambda: any(not batch.entries for batch in node.receiver.batches[heard:]))
    node.receiver.wait("error", "meanwhile")
    node.receiver.wait("error", "last words")
    node.settle()
    assert sorted(node.errors()) == ["before", "before", "last words", "local", "meanwhile"]
    assert len(node.receiver.find("exit", pid=dying.pid)) == 1 and not node.receiver.find("gap", job="local")


def test_agent_stops_and_starts_during_a_hang_and_keeps_its_places(node, mount):
    with (mount.path / "train.log").open("w") as console:
        rank = node.rank(mount.path, options={"stdout": console})
    rank.log("before")
    rank.run(f"echo before {FAULT}")
    node.start()
    node.receiver.wait("error", "before")
    node.receiver.wait("fault", "before", source="TrainLog")
    with mount.hung():
        stall_gap(node, job="job-a")
        node.stop()
        mount.log(rank, "meanwhile")
        append(mount.server / "train.log", f"meanwhile {FAULT}\n")
        node.start()
        node.settle()
    node.receiver.wait("error", "meanwhile")
    node.receiver.wait("fault", "meanwhile", source="TrainLog")
    assert node.errors() == ["before", "meanwhile"]
    assert len(node.receiver.find("fault", source="TrainLog")) == 2
    assert all("does not answer" in gap.gap.reason for gap in node.receiver.find("gap", job="job-a"))


def test_job_that_starts_on_a_hung_mount_is_named_and_read_later(node, mount):
    node.start("--device-log-dir", mount.path / "export")
    with mount.hung():
        ranks = [node.rank(mount.path / f"rank-{number}", FD_JOB_ID="late") for number in range(16)]
        for rank in ranks:
            mount.log(rank, "hello")
        assert "rank-" in stall_gap(node, job="late").file
        assert stall_gap(node, job="").file == str(mount.path / "export")
        node.settle()
    until(lambda: node.errors() == ["hello"] * 16)


def test_working_folder_that_hangs_is_named_and_holds_up_no_plog(node, mount):
    rank = node.rank(options={"cwd": mount.path})
    rank.log("before")
    node.start()
    node.receiver.wait("error")
    with mount.hung():
        assert stall_gap(node, job="job-a").file == str(mount.path)
        rank.log("meanwhile")
        node.receiver.wait("error", "meanwhile")


def test_tools_are_still_polled(node, mount):
    calls, tool = node.folder / "calls", node.folder / "npu-smi"
    tool.write_text(f"#!/bin/sh\necho >>{calls}\n")
    tool.chmod(0o755)
    node.rank(mount.path).log("before")
    node.start("--npu-smi", tool, "--health-interval", "0.2")
    node.receiver.wait("error")
    with mount.hung():
        stall_gap(node, job="job-a")
        calls.write_text("")
        until(calls.read_text)


def test_report_names_what_was_not_read(node, mount):
    with Cluster(node.folder) as cluster:
        rank = node.rank(mount.path)
        rank.log("before")
        cluster.start_agent("n0", "--plog-dir", node.logs)
        until(lambda: cluster.job("job-a"))
        with mount.hung():
            rank.exit()
            verdict = cluster.final_report("job-a")["Verdict"]
    assert any(gap["file"].startswith(str(mount.path)) for gap in verdict["gaps"]) and not verdict["unheard_nodes"]
