"""Simulated jobs, as real processes under the real daemons and as collected folders."""
import json
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.cluster import Cluster
from tests.sim.live import FD_SIM, SimulatedServers

LIVE_JOBS = {
    "clean-end": [],
    "rank-killed": ["--launcher-kills", "--seed", 2],
    "host-hang-without-timeout": ["--speed", 40],
    "ai-core-fault": ["--exec-timeout", 6, "--dialect", "G2", "--shifted-ids", "--rotate-bytes", 2000],
    "ai-core-fault, forked": ["--exec-timeout", 6, "--forked"],
    "rank-killed, forked": ["--launcher-kills", "--forked"],
}


def run_live(folder, scenario):
    with Cluster(folder) as cluster:
        servers = SimulatedServers(cluster, count=2)
        planted = servers.run("job", scenario.split(",")[0], *LIVE_JOBS[scenario])
        return SimpleNamespace(culprits=planted["culprits"], report=cluster.final_report("job"), logs=servers.logs)


def run_demo():
    return subprocess.run([sys.executable, "-B", "-m", "tests.demo.show"], cwd=Path(__file__).parents[2],
                          capture_output=True, text=True, timeout=180)


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    """Futures of all live runs. The demo mostly sleeps, so the others take turns beside it."""
    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(2) as pool:
        patch.setenv("ASCEND_FD_HOME_PATH", str(tmp_path_factory.mktemp("home")))
        runs = {"demo": pool.submit(run_demo)}
        yield runs | {name: pool.submit(run_live, tmp_path_factory.mktemp("live"), name) for name in LIVE_JOBS}


def blamed(report):
    return [device for finding in report["Verdict"]["findings"] for device in finding["devices"]]


def diagnose(fdctl, logs, output):
    fdctl("diag", "-i", logs, "-o", output)
    return json.loads((output / "fault_diag_result/diag_report.json").read_text())


def test_a_healthy_job_blames_nobody(live):
    report = live["clean-end"].result().report
    assert (report["Verdict"]["state"], blamed(report), report["Verdict"]["ranks"]) == ("healthy", [], 16)


@pytest.mark.parametrize("scenario", ["rank-killed", "rank-killed, forked"])
def test_a_killed_rank_is_named_though_no_log_mentions_it(live, scenario):
    run = live[scenario].result()
    assert blamed(run.report) == run.culprits


def test_a_job_cancelled_after_a_stuck_heartbeat_names_the_stuck_device(live):
    run = live["host-hang-without-timeout"].result()
    assert not list(run.logs.glob("*/process_log/debug"))
    assert blamed(run.report) == run.culprits


@pytest.mark.parametrize("scenario", ["host-hang-without-timeout", "ai-core-fault", "ai-core-fault, forked"])
def test_live_and_collected_logs_agree(live, fdctl, tmp_path, scenario):
    run = live[scenario].result()
    collected = diagnose(fdctl, run.logs, tmp_path)
    assert blamed(collected) == blamed(run.report) == run.culprits
    for key in ("root_cause_device", "remote_link", "first_error_device", "last_error_device"):
        assert collected["Root_Cluster"][key] == run.report["Root_Cluster"][key]


def demo_screens(live):
    """What each command printed."""
    done = live["demo"].result()
    assert done.returncode == 0, done.stderr
    return done.stdout.split("\n$ fdctl ")[1:]


def test_the_demo_names_the_rank_of_a_silent_hang(live):
    report, stacks, _ = demo_screens(live)
    assert len(report.splitlines()) <= 25, report
    assert re.search(r"Job llama-70b has made no progress for [^.]+\. Rank 11 \(worker-1 device-3, pid \d+\) is "
                     r"waiting for its data loader, at dataset\.py:88 in read_shard\. The other 31 ranks are waiting",
                     " ".join(report.split())), report
    assert 0 < stacks.index("1 rank") < stacks.index("31 ranks:"), stacks


def test_the_demo_traces_the_timeouts_to_the_port(live):
    screen = demo_screens(live)[-1]
    table = " ".join(screen.split())
    assert "worker-0 device-2" in table[:200]
    assert len(screen.splitlines()) <= 25, screen
    assert "At fault the network" in table and "`hccn_tool -i 2 " in table, table
    assert re.search(r"\d+ ranks waited 36 s\. 32 NPUs stood idle", table), table
    assert "No earlier job on record blamed worker-0 device-2" in table


def test_written_folders_give_the_planted_answer(fdctl, tmp_path):
    written = subprocess.run([FD_SIM, "write", "host-hang-without-heartbeat", "-o", tmp_path / "logs", "--servers=6",
                              "--filler-bytes=40000", "--rotate-bytes=16000"], stdout=subprocess.PIPE, check=True)
    assert blamed(diagnose(fdctl, tmp_path / "logs", tmp_path)) == json.loads(written.stdout)["attempts"][0]["culprits"]


@pytest.mark.parametrize("arguments, message", [
    (["write", "no-such-fault"], "no such scenario"),
    (["write", "switch-fails", "--servers=2"], "takes 4 to"),
    (["run", "deadlock", "--culprit=32"], "no rank 32"),
])
def test_the_simulator_refuses_what_it_cannot_play(tmp_path, arguments, message):
    done = subprocess.run([FD_SIM, *arguments, "-o", tmp_path], capture_output=True, text=True)
    assert done.returncode == 2 and message in done.stderr
