"""Collected logs through the whole live path: fd-agent --replay, the aggregator, fdctl report."""
import json

import pytest

from tests.cluster import Cluster

LINK_DOWN = "Comp_Network_Custom_01"


@pytest.mark.parametrize("name, fault", [("cqe-retransmit", None), ("socket-timeout-chain", None),
                                         ("aicpu-notify-wait", None), ("full-worker-link-down", LINK_DOWN)])
def test_a_replayed_case_names_its_root_cause(shared, tmp_path, name, fault):
    case = shared / "cases" / name
    with Cluster(tmp_path) as cluster:
        for worker in sorted((case / "input").iterdir()):
            cluster.replay(worker.name, worker, name)
        report = cluster.final_report(name)
    devices = report["Root_Cluster"]["root_cause_device"]
    print(f"\nreplay {name}: {', '.join(devices)}")
    assert sorted(devices) == sorted(json.loads((case / "expected.json").read_text())["root_cause_devices"])
    assert not fault or fault in [found["code"] for found in report["Knowledge_Graph"]["fault"]]
