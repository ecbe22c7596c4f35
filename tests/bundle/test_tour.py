"""A short tour of the bundle's programs, which tests/system/test_builds.py runs on each processor."""
import json
import tarfile
from pathlib import Path

import pytest

from tests.cluster import Cluster, wait_for
from tests.private_root import output_of
from tests.sim.live import FD_SIM, SimulatedServers
from tests.webhook import Webhook


def blamed(report):
    return [device for finding in report["Verdict"]["findings"] for device in finding["devices"]]


def test_a_job_and_a_pushed_fault_reach_a_webhook_over_tls(tmp_path):
    with Webhook() as webhook, Cluster(tmp_path, "--webhook", webhook.url, secure=True) as cluster:
        servers = SimulatedServers(cluster, count=2, library=True)
        maps = Path(f"/proc/{cluster.agents['worker-0'].process.pid}/maps").read_text()
        assert "libc-2.28.so" in maps

        planted = servers.run("job", "ai-core-fault", "--exec-timeout", 6)
        report = cluster.final_report("job")
        assert blamed(report) == planted["culprits"]
        webhook.wait(job="job", devices=planted["culprits"])
        # Only Vectorscan's keyword scan finds the catalogue's faults.
        assert any(event["type"] == "fault" for event in cluster.json("events", "job"))

        wait_for(lambda: servers.nodes[1].calls("subscribed"), "the driver's library")
        servers.nodes[1].push(7, "80E01801", "raised")
        webhook.wait(devices=["worker-1 device-7"])
        assert "worker-1" in cluster.fdctl("nodes").stdout


@pytest.mark.parametrize("compression", ["gz", "bz2", "xz"])
def test_packed_logs_are_diagnosed(fdctl, tmp_path, compression):
    planted = json.loads(output_of(FD_SIM, "write", "port-down", "--servers", 3, "-o", tmp_path / "logs"))
    with tarfile.open(tmp_path / "logs.tar", f"w:{compression}") as archive:
        archive.add(tmp_path / "logs", "logs")
    report = json.loads(fdctl("diag", "-i", tmp_path / "logs.tar", "--json").stdout)
    assert blamed(report) == planted["attempts"][0]["culprits"]
