"""fdctl comm against what msprof-analyze wrote for the same profiles, apart from that tool's known faults."""
import csv
import json
import shutil
import sqlite3

import pytest

SETS = ["generated-device", "generated-host", "generated-links", "real-2of8-db", "real-2of8-db-level0",
        "real-2of8-text", "real-4rank-pp2dp2"]
TOTAL = "Total Op Info"
KEYS = {
    "ClusterCommunicationTime": ["step", "rank_id", "hccl_op_name", "group_name"],
    "ClusterCommunicationBandwidth": ["step", "rank_id", "hccl_op_name", "group_name", "band_type", "package_size"],
    "ClusterCommunicationMatrix": ["step", "hccl_op_name", "group_name", "src_rank", "dst_rank"],
    "ClusterStepTraceTime": ["step", "type", "index"],
    "CommunicationGroupMapping": ["type", "group_name"],
    "CommunicationBottleneck": ["communicationOp"],
    "SlowRank": ["rankId"],
    "SlowOpStats": ["OpName", "GroupName"],
    "SlowLinkSum": ["opTypeRelatedRanksDataSize"],
}


def plain(value):
    """A cell as a number if it is one. Group keys and exact times have too many digits, and stay text."""
    text = "" if value is None else str(value)
    try:
        return text if len(text.split(".")[0]) > 16 else float(text)
    except ValueError:
        return text


def assert_close(ours, theirs, where):
    if isinstance(theirs, dict):
        ours, theirs = ({plain(key): value for key, value in each.items()} for each in (ours, theirs))
        assert set(ours) == set(theirs), where
        for key in theirs:
            assert_close(ours[key], theirs[key], f"{where}/{key}")
    elif isinstance(theirs, list):
        assert_close(dict(enumerate(ours)), dict(enumerate(theirs)), where)
    elif isinstance(plain(theirs), float):
        assert plain(ours) == pytest.approx(plain(theirs), rel=1e-15, abs=1.01e-4), where
    else:
        assert plain(ours) == plain(theirs), where


def read_csv(path):
    with open(path, newline="") as file:
        return list(csv.DictReader(file))


def by_key(rows, keys):
    keyed = {str([plain(row[key]) for key in keys]): row for row in rows}
    assert len(keyed) == len(rows)
    return keyed


def correct(table, theirs, ours):
    """Takes the known faults out of one of their rows."""
    if table == "ClusterCommunicationTime" and theirs["hccl_op_name"] != TOTAL:
        for name in ("wait", "synchronization"):
            time, transit = float(theirs[f"{name}_time"]), float(theirs["transit_time"])
            theirs[f"{name}_time_ratio"] = time / (time + transit) if time else 0
    elif table == "ClusterCommunicationBandwidth" and theirs["hccl_op_name"] == TOTAL:
        theirs["large_packet_ratio"] = ours["large_packet_ratio"]
    elif table == "SlowOpStats":
        theirs.update({name: float(value) * 1000 for name, value in theirs.items() if name.endswith("Ns")})
    elif table == "CommunicationGroupMapping" and not theirs["group_id"]:
        theirs.update(group_id=ours["group_id"], pg_name=ours["pg_name"])  # they read no metadata file here


def expected_bottlenecks(sample):
    fixed = sample / "expected/communication_bottleneck.time_filter_fixed.csv"
    return read_csv(fixed if fixed.exists() else sample / "expected/communication_bottleneck.csv")


def sets_with(shared, path):
    samples = [shared / "samples/profiles" / name for name in SETS]
    found = [sample for sample in samples if (sample / "expected" / path).exists()]
    assert found
    return found


def test_database_tables(fdctl, shared, tmp_path):
    tables = rows = 0
    for sample in sets_with(shared, "from_db"):
        for mode in ("all", "communication_bottleneck", "slow_rank", "slow_link"):
            fdctl("comm", "-d", sample / "data", "-m", mode, "-o", tmp_path / sample.name, "--export_type", "db")
        db = sqlite3.connect(tmp_path / sample.name / "cluster_analysis_output/cluster_analysis.db")
        db.row_factory = sqlite3.Row
        for table, keys in KEYS.items():
            ours = by_key([dict(row) for row in db.execute(f"SELECT * FROM {table}")], keys)
            path = sample / f"expected/from_db/{table}.csv"
            if not path.exists():
                assert not ours or not table.startswith("Slow"), f"{sample.name}/{table}"
                continue
            theirs = by_key(read_csv(path), keys)
            assert set(ours) == set(theirs), f"{sample.name}/{table}"
            if table == "CommunicationBottleneck":
                for row, fixed in zip(theirs.values(), expected_bottlenecks(sample)):
                    row["reason"] = fixed["Reason"]
            for key, row in theirs.items():
                assert list(ours[key]) == list(row)
                correct(table, row, ours[key])
            assert_close(ours, theirs, f"{sample.name}/{table}")
            tables, rows = tables + 1, rows + len(theirs)
    print(f"\ncomm: {tables} database tables with {rows} rows agree")


def test_bottleneck_files(fdctl, shared, tmp_path):
    for sample in sets_with(shared, "communication_bottleneck.csv"):
        fdctl("comm", "-d", sample / "data", "-m", "communication_bottleneck", "-o", tmp_path, "--export_type", "text")
        ours = tmp_path / "cluster_analysis_output/CommunicatonBottleneckAnalysis/communication_bottleneck.csv"
        assert_close(read_csv(ours), expected_bottlenecks(sample), sample.name)


def complete(ours, theirs):
    """Gives their JSON the two keys that only some of their entries have, and that all of ours have."""
    for key in ("Large Packet Ratio", "Op Name"):
        if key in ours:
            theirs.setdefault(key, ours[key])
    for key, value in theirs.items():
        if isinstance(value, dict) and key in ours:
            complete(ours[key], value)


def test_text_files(fdctl, shared, tmp_path):
    for sample in sets_with(shared, "from_text"):
        data = shutil.copytree(sample / "data", tmp_path / sample.name, ignore=shutil.ignore_patterns("*.db"))
        fdctl("comm", "-d", data, "-m", "all", "-o", tmp_path)
        folders = tmp_path / "cluster_analysis_output", sample / "expected/from_text"
        for name in ("cluster_communication.json", "cluster_communication_matrix.json"):
            ours, theirs = (json.loads((folder / name).read_text()) for folder in folders)
            complete(ours, theirs)
            assert_close(ours, theirs, f"{sample.name}/{name}")
        ours, theirs = ({key: sorted(json.dumps(item) for item in items) for key, items in
                         json.loads((folder / "communication_group.json").read_text()).items()} for folder in folders)
        assert ours == theirs
        steps = (by_key(read_csv(folder / "cluster_step_trace_time.csv"), ["Step", "Index"]) for folder in folders)
        assert_close(*steps, sample.name)


@pytest.mark.parametrize("name", ["real-2of8-db", "generated-links"])
def test_the_timeline_alone_gives_the_profilers_own_summary(fdctl, shared, tmp_path, name):
    sample = shared / "samples/profiles" / name
    summaries = shutil.ignore_patterns("analysis.db", "communication*.json")
    data = shutil.copytree(sample / "data", tmp_path / "data", ignore=summaries)
    fdctl("comm", "-d", data, "-m", "all", "-o", tmp_path)
    db = sqlite3.connect(tmp_path / "cluster_analysis_output/cluster_analysis.db")
    db.row_factory = sqlite3.Row
    table = "ClusterCommunicationTime"
    ours = by_key([dict(row) for row in db.execute(f"SELECT * FROM {table}")], KEYS[table])
    for key, row in by_key(read_csv(sample / f"expected/from_db/{table}.csv"), KEYS[table]).items():
        for column in ("elapsed_time", "transit_time", "wait_time", "synchronization_time", "idle_time"):
            assert_close(ours[key][column], row[column], f"{key}/{column}")
