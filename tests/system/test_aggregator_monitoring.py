"""What Prometheus and systemd make of the aggregator."""
import subprocess
import urllib.request
from pathlib import Path

from tests.cluster import Cluster
from tests.wire import Peer, rank_starts

UNIT = Path(__file__).parents[2] / "systemd/fd-aggregator.service"


def test_promtool_accepts_the_metrics(tmp_path):
    with Cluster(tmp_path) as cluster:
        Peer(cluster).send(*rank_starts("secret-job", 0, 1))
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(cluster.server + "/metrics") as answer:
            text = answer.read().decode()
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    assert {"faultd_events_total 2", 'faultd_nodes{state="reporting"} 1'} <= set(text.splitlines())
    assert "secret-job" not in text and "node-a" not in text


def test_the_unit_is_hardened():
    subprocess.run(["systemd-analyze", "security", "--offline=true", "--threshold=30", UNIT], check=True)
