"""Simulated jobs that stand still and log nothing, under the real daemons and the stand-in for py-spy."""
import contextlib
import json
import os
import re
import subprocess
import urllib.request
from types import SimpleNamespace

import pytest

from tests.cluster import PROGRAMS, Cluster, wait_for
from tests.sim.live import SimulatedServers
from tests.webhook import Webhook

JOB, RANK = "llama", 3
HOSTILE = '<b>\x1b[31m%s"\\'


@contextlib.contextmanager
def hung_job(folder, scenario, *agent_flags, steps_s=4, **options):
    with Webhook() as webhook, Cluster(folder, "--webhook", webhook.url, "--hang-after", 3, **options) as cluster:
        servers = SimulatedServers(cluster, 1, agent_flags)
        spy = servers.logs / "worker-0/py-spy"
        spy.mkdir(parents=True)
        (spy / "calls").touch()
        with contextlib.ExitStack() as job:
            job.enter_context(servers.running(JOB, scenario, "--culprit", RANK, "--warm-up", steps_s,
                                              "--speed", 50, "--exec-timeout", 900))
            yield SimpleNamespace(cluster=cluster, webhook=webhook, spy=spy, tools=servers.nodes[0], cancel=job.close)


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    """They wait for their alerts side by side."""
    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as stack:
        patch.setenv("ASCEND_FD_HOME_PATH", str(tmp_path_factory.mktemp("home")))

        def start(*arguments, **options):
            return stack.enter_context(hung_job(tmp_path_factory.mktemp("hang"), *arguments, **options))
        yield SimpleNamespace(loader=start("silent-loader"), no_spy=start("silent-lock", "--py-spy=/nowhere/py-spy"),
                              checkpoint=start("long-checkpoint", secure=True), waiting=start("silent-everyone-waits"))


def pid_of(job, rank):
    return job.cluster.json("report", JOB)["Verdict"]["processes"][rank]["pid"]


def test_the_alert_names_the_rank_and_its_line(jobs):
    alert = jobs.loader.webhook.wait(status="firing").body
    assert (alert["reason"], alert["severity"], alert["rank"], alert["devices"]) == (
        "hung", "critical", RANK, ["worker-0 device-3"])
    assert (f"Rank 3 (worker-0 device-3, pid {pid_of(jobs.loader, RANK)}) is waiting for its data loader, at "
            "dataset.py:88 in read_shard. The other 7 ranks are waiting for it.") in alert["summary"]
    assert alert["stack"][0] == {"function": "read_shard", "file": "/job/dataset.py", "line": 88}


def test_steps_show_in_the_listing_and_the_metrics(jobs):
    cluster = jobs.loader.cluster
    jobs.loader.webhook.wait(status="firing")
    progress = cluster.job(JOB)["progress"]
    assert (progress["state"], progress["total"], progress["step_s"]) == ("hung", 200000, 0.5)
    assert re.search(rf"STEP +STEP-TIME.*\n{JOB} .* {progress['step']}\b", cluster.fdctl("jobs").stdout)
    with urllib.request.urlopen(f"{cluster.server}/metrics") as answer:
        metrics = answer.read().decode().splitlines()
    assert {f'faultd_job_step{{job_id="{JOB}"}} {progress["step"]}', f'faultd_job_step_seconds{{job_id="{JOB}"}} 0.5',
            'faultd_jobs_by_progress{state="hung"} 1'} <= set(metrics)


def test_py_spy_never_blocks_reads_no_variables_and_cannot_signal(jobs):
    jobs.loader.webhook.wait(status="firing")
    rights = 1 << 19 | 1 << 2 if os.geteuid() == 0 else 0  # CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH
    for call in (jobs.loader.spy / "calls").read_text().splitlines() or [""]:
        assert "--nonblocking" in call and "--locals" not in call, call
        assert call.endswith("NoNewPrivs: 1 signals refused"), call
        assert not int(re.search("CapEff: (\\w+)", call)[1], 16) & ~rights, call


def test_stacks_are_grouped_and_outlast_the_job(jobs):
    cluster = jobs.loader.cluster
    jobs.loader.webhook.wait(status="firing")
    live = cluster.json("stacks", JOB)["groups"]
    assert [(group["odd"], group["activity"], group["rank_ranges"]) for group in live] == [
        (True, "data-loader", "3"), (False, "collective", "0-2, 4-7")]
    jobs.loader.cancel()
    assert cluster.final_report(JOB)["Verdict"]["findings"][0]["rank"] == RANK
    assert cluster.json("stacks", JOB)["groups"] == live
    assert "read_shard (/job/dataset.py:88)" in cluster.fdctl("stacks", JOB).stdout
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LANG", "zh_CN.UTF-8")
        assert "数据加载器" in cluster.fdctl("stacks", JOB).stdout
    assert "no rank" in cluster.fdctl("stacks", JOB, "--sample", 5, status=1).stderr


def test_without_py_spy_the_hang_is_reported_and_nobody_blamed(jobs):
    alert = jobs.no_spy.webhook.wait(status="firing").body
    assert (alert["reason"], alert["devices"]) == ("hung", []) and "no py-spy" in alert["summary"]
    checked = subprocess.run([PROGRAMS / "fd-agent", "--config", os.devnull, "--check", "--py-spy=/nowhere/py-spy",
                              "--aggregator", jobs.no_spy.cluster.agent_url, "--state-dir", jobs.no_spy.spy / "state"],
                             capture_output=True, text=True)
    assert "cannot find /nowhere/py-spy" in checked.stdout and checked.returncode == 0


def test_a_checkpoint_is_shown_and_a_reader_gets_the_stacks_on_record(jobs):
    cluster = jobs.checkpoint.cluster
    wait_for(lambda: (cluster.job(JOB)["progress"] or {}).get("pause") == "checkpoint", "the pause", pause_s=0.2)
    request = cluster.json("report", JOB)["Verdict"]["stacks"]["request"]
    shown = cluster.fdctl("stacks", JOB, "--json", "--token-file", cluster.trust_dir / "read.token")
    assert "admin token" in shown.stderr and json.loads(shown.stdout)["request"] >= request
    assert not cluster.json("alerts")


def test_when_every_rank_waits_nobody_is_blamed(jobs):
    alert = jobs.waiting.webhook.wait(status="firing").body
    assert (alert["verdict"], alert["devices"]) == ("undetermined", []) and "Every rank waits" in alert["summary"]


def test_a_py_spy_that_hangs_floods_or_prints_markup_costs_only_its_own_rank(jobs):
    job = jobs.waiting
    job.webhook.wait(status="firing")
    (job.spy / f"{pid_of(job, 0)}.hang").touch()
    (job.spy / f"{pid_of(job, 1)}.flood").touch()
    frame = {"name": HOSTILE + "x" * 100_000, "filename": "/job/token=hf_" + "a1" * 17, "line": 1}
    (job.spy / f"{pid_of(job, 2)}.dump").write_text(json.dumps([{"thread_name": "MainThread", "frames": [frame] * 3}]))
    shown = job.cluster.fdctl("stacks", JOB).stdout
    assert "\x1b" not in shown and "a1a1" not in shown and "<b>" in shown and len(shown) < 5000, shown
    groups = job.cluster.json("report", JOB)["Verdict"]["stacks"]["groups"]
    assert [group["rank_ranges"] for group in groups if group["activity"] == "collective"] == ["3-7"]


def test_port_counters_alone_show_a_hang(tmp_path):
    with hung_job(tmp_path, "silent-loop", "--metrics-interval=1", steps_s=0) as job:
        for device in range(8):
            job.tools.traffic(device, 10_000)
        wait_for(lambda: len(list(job.spy.glob("*.dump"))) == 8 and job.cluster.job(JOB), "the ranks")

        def has_three_readings():
            devices = [event.get("device") for event in job.cluster.json("events", JOB, "--metrics")
                       if "traffic" in event["metrics"]]
            return all(devices.count(device) >= 3 for device in range(8))
        wait_for(has_three_readings, "busy ports", pause_s=0.3)
        assert not (job.spy / "calls").read_text()
        for device in range(8):
            job.tools.traffic(device, 0)
        alert = job.webhook.wait(status="firing").body
        assert alert["rank"] == RANK and "packing.py:57" in alert["summary"]
        assert job.cluster.job(JOB)["progress"]["step"] is None
