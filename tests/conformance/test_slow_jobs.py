"""The rules for slow jobs on the data that the authors of Ascend/mind-cluster labelled, and on the reference cases."""
import csv
import json
import shutil
from collections import defaultdict
from datetime import datetime, timedelta

import pytest
from test_faults import score

MINUTE = timedelta(minutes=1)


@pytest.fixture
def diagnose(fdctl, tmp_path_factory):
    def run(folder):
        output = tmp_path_factory.mktemp("report")
        fdctl("diag", "-p", "-i", folder, "-o", output)
        return json.loads((output / "fault_diag_result/diag_report.json").read_text())
    return run


def details(report, section):
    return [detail for fault in report[section]["fault"] for detail in fault.get("fault_details", [])]


def rows_of(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def test_congested_ports(shared, diagnose, tmp_path):
    """Each port of each run becomes a row of a worker's nic_clean.csv, under a name that tells nothing."""
    servers = defaultdict(list)
    for row in rows_of(shared / "samples/congestion/labelled.csv"):
        server, device = row["name"].rsplit("_NPU", 1)
        servers[server].append((f"device-{device}", row))
    labelled = set()
    for number, ports in enumerate(servers.values()):
        (tmp_path / f"worker-{number}").mkdir()
        lines = [f"{device},{row['mac_rx_pfc_pkt_num']}\n" for device, row in ports]
        (tmp_path / f"worker-{number}/nic_clean.csv").write_text("device_id,mac_rx_pfc_pkt_num\n" + "".join(lines))
        labelled |= {(f"worker-{number}", device) for device, row in ports if row["label"] == "1"}

    found = {(detail["worker"], device) for detail in details(diagnose(tmp_path), "Net_Congestion")
             for device in detail["device_list"]}
    right = len(found & labelled)
    f1 = 2 * right / (len(found) + len(labelled))
    print(f"\ncongestion: precision {right / len(found):.3f}, recall {right / len(labelled):.3f}, F1 {f1:.3f}")
    assert f1 >= 0.85


def labelled_episodes(rows):
    """Each as its first minute, its last minute and its pids."""
    pids_at = defaultdict(set)
    for row in rows:
        if row["fault_flag"] == "1":
            pids_at[datetime.fromisoformat(row["time"])].add(int(row["pid"]))
    episodes = []
    for time in sorted(pids_at):
        if episodes and time - episodes[-1][1] <= MINUTE:
            episodes[-1][1] = time
        else:
            episodes.append([time, time, pids_at[time]])
    return episodes


def test_preemption_episodes(shared, diagnose, tmp_path):
    found = false_alarms = labelled = 0
    for run in sorted((shared / "samples/preemption").glob("*.csv")):
        worker = tmp_path / run.stem / "worker-0"
        worker.mkdir(parents=True)
        shutil.copy(run, worker / "process_192.csv")
        alarms = [(*map(datetime.fromisoformat, period), set(json.loads(detail["process_id"])))
                  for detail in details(diagnose(worker.parent), "Node_Anomaly")
                  for period, _ in detail["fault_period_probability"]]
        episodes = labelled_episodes(rows_of(run))
        matches = {(i, j) for i, (start, end, pids) in enumerate(episodes) for j, alarm in enumerate(alarms)
                   if alarm[0] <= end and start <= alarm[1] and alarm[2] == pids}
        labelled += len(episodes)
        found += len({episode for episode, _ in matches})
        false_alarms += len(alarms) - len({alarm for _, alarm in matches})
    print(f"\npreemption: {found} of {labelled} episodes with the right pids, {false_alarms} false alarms")
    assert found >= 4 and false_alarms <= 1


def test_every_slow_job_check_of_the_cases(shared, tmp_path):
    for answer in shared.glob("cases/*/expected.json"):
        if "--performance" in json.loads(answer.read_text()).get("flags", []):
            shutil.copytree(answer.parent, tmp_path / answer.parent.name)
    passed, total = score(shared, tmp_path)["slow job"]
    assert passed == total
