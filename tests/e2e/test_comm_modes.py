"""The modes of fdctl comm: their tables and files, and what becomes of bad input."""
import csv
import json
import random
import shutil
import sqlite3

import pytest

from tests.profiles import CALL, KERNEL, MS, Job

EVERYTHING = ("summary_db", "timeline_db", "summary_text", "timeline_text")
TOTAL = "hccl_op_name = 'Total Op Info'"


@pytest.fixture
def comm(fdctl, tmp_path):
    """Runs fdctl comm on tmp_path/in, writing to tmp_path."""
    def run(*arguments):
        return json.loads(fdctl("comm", "-d", tmp_path / "in", "-o", tmp_path, "--json", *arguments).stdout)
    return run


@pytest.fixture
def query(tmp_path):
    def run(sql):
        return sqlite3.connect(tmp_path / "cluster_analysis_output/cluster_analysis.db").execute(sql).fetchall()
    return run


def test_times_and_totals_are_those_of_the_job(comm, query, tmp_path):
    job = Job(slow_host=(1,), steps=2)
    job.write(tmp_path / "in")
    advice = comm("-m", "communication_time")["communication_time"]
    assert [item["step"] for item in advice] == ["step1", "step2"] and "Rank 1 waits least" in advice[0]["text"]
    layers = [layer for layer in job.history[6] if layer.step == 2 and layer.group is job.world]
    elapse, transit = (sum(getattr(layer, end) - getattr(layer, start) for layer in layers) / MS
                       for start, end in (("joins", "ends"), ("sends", "sent")))
    where = f"{TOTAL} AND step = 'step2' AND rank_id = 6 AND group_name = '{job.keys['world']}'"
    assert query(f"SELECT elapsed_time, transit_time, wait_time_ratio FROM ClusterCommunicationTime WHERE {where}") == [
        pytest.approx((elapse, transit, 1 - transit / elapse), abs=1e-3)]
    assert query("SELECT band_type, package_size, count, large_packet_ratio FROM ClusterCommunicationBandwidth "
                 f"WHERE {where}") == [("HCCS", 37.748736, 3, 1), ("HCCS", 50.331648, 3, 1), ("SDMA", 0, 0, 0)]


@pytest.mark.parametrize("layout, exports", [
    ("pytorch", ["summary_text"]), ("pytorch", ["timeline_db"]), ("mindspore", ["summary_db", "timeline_db"]),
    ("msprof", ["summary_text", "timeline_db"])])
def test_every_source_gives_the_same_tables(comm, query, tmp_path, layout, exports):
    def tables(*how):
        shutil.rmtree(tmp_path / "in", ignore_errors=True)
        Job(steps=2).write(tmp_path / "in", *how)
        comm("--export_type", "db")
        return [sorted(query(sql)) for sql in (
            "SELECT step, rank_id, hccl_op_name, group_name, round(elapsed_time, 6), round(transit_time, 6), "
            "round(wait_time, 6), round(synchronization_time, 6) FROM ClusterCommunicationTime",
            "SELECT step, rank_id, hccl_op_name, band_type, bandwidth, count FROM ClusterCommunicationBandwidth",
            "SELECT step, hccl_op_name, src_rank, dst_rank, transport_type, round(transit_time, 6) "
            "FROM ClusterCommunicationMatrix WHERE hccl_op_name LIKE '%total%'")]
    assert tables(exports, layout) == tables()


def test_the_matrix_is_on_global_ranks_and_names_the_slowest_link(comm, query, tmp_path):
    job = Job(link_speeds={5: 0.3})
    job.write(tmp_path / "in")
    result = comm("-m", "communication_matrix")
    assert query(f"SELECT src_rank, dst_rank FROM ClusterCommunicationMatrix WHERE {TOTAL} AND transport_type = 'HCCS' "
                 f"AND group_name = '{job.keys['host_4']}'") == [(4, 5), (5, 6), (6, 7), (7, 4)]
    rdma, hccs = (item["text"] for item in result["communication_matrix"])
    assert "well used" in rdma and "slowest link is 5 -> 6" in hccs and "check the HCCS settings" in hccs


def test_reference_bandwidths_follow_the_chip_and_can_be_set(comm, tmp_path):
    Job(ranks=2).write(tmp_path / "in")
    assert comm()["reference_gb_per_s"] == {"HCCS": 28, "RDMA": 25}
    assert comm("--chip", "Ascend910A", "--bandwidth", "hccs=30")["reference_gb_per_s"] == {
        "HCCS": 30, "RDMA": 12.5, "PCIE": 20}


@pytest.mark.parametrize("exports", [["summary_db", "timeline_db"], ["summary_text", "timeline_text"]])
def test_the_critical_path_keeps_five_operators_a_step_on_all_ranks(comm, query, tmp_path, exports):
    job = Job(slow_host=(1,))
    job.write(tmp_path / "in", exports)
    longest = sorted(job.history[2], key=lambda layer: layer.joins - layer.ends)[:5]
    result = comm("-m", "all", "--critical_path", "--rank_id", 2, "--export_type", "db")
    assert sorted(result["critical_path"]) == sorted(layer.name for layer in longest)
    assert query(f"SELECT count(DISTINCT hccl_op_name), count(DISTINCT rank_id) FROM ClusterCommunicationTime "
                 f"WHERE NOT {TOTAL}") == [(5, 8)]
    assert query(f"SELECT sum(transit_size) FROM ClusterCommunicationMatrix WHERE {TOTAL} AND src_rank = 2 "
                 "AND dst_rank = 3") == [pytest.approx((sum(layer.bytes for layer in longest) / 1e6,))]


@pytest.mark.parametrize("fault, reason", [("slow_host", f"[Host-bound] PyTorch: max duration-diff op {CALL},"),
                                           ("slow_device", f"[Device-bound]Device: max duration-diff op {KERNEL},")])
def test_the_bottleneck_is_the_planted_operation(comm, query, tmp_path, fault, reason):
    Job(steps=2, **{fault: (2,)}).write(tmp_path / "in")
    (tmp_path / "config.json").write_text(json.dumps({"threshold": {"diff_waiting_time": MS}}))
    rows = comm("-m", "communication_bottleneck", "--rank_id", 1, "--top_num", 3, "--step_id", 1, "--config",
                tmp_path / "config.json")
    first, second, third = rows["communication_bottleneck"]
    assert first["slow_rank"] == second["slow_rank"] == 2 and "slow_rank" not in third
    assert first["operation_delay_ms"] == pytest.approx(12, rel=0.01)
    table = query("SELECT slowRankId, reason FROM CommunicationBottleneck")
    assert [row[0] for row in table] == [2, 2, None] and table[0][1].startswith(reason)


def test_a_slow_call_is_found_though_queued_sub_tasks_vote_for_the_device(comm, tmp_path):
    Job(slow_host=(2,)).write(tmp_path / "in")
    row = comm("-m", "communication_bottleneck")["communication_bottleneck"][0]
    assert (row["slow_rank"], row["bound"], row["operation"]) == (2, "host", CALL)


@pytest.mark.parametrize("export", ["timeline_db", "summary_text"])
def test_a_delay_that_is_carried_over_blames_no_rank(comm, tmp_path, export):
    Job(link_speeds={5: 0.25}).write(tmp_path / "in", [export])
    rows = comm("-m", "communication_bottleneck")["communication_bottleneck"]
    assert len(rows) == 10 and all("carried_over_from" in row and "slow_rank" not in row for row in rows)


@pytest.mark.parametrize("threshold, reason", [
    ({"slow_npu_happen": 0.99}, "[Completed]"), ({"device_bound_proportion": 1}, "[Host-bound]"),
    ({"diff_waiting_time": 10**9}, "[Host-bound]"), ({"start_ns_shifted": 10**9}, "start-time-diff op " + KERNEL)])
def test_thresholds_come_from_the_config_file(comm, query, tmp_path, threshold, reason):
    Job(slow_device=(2,)).write(tmp_path / "in")
    (tmp_path / "config.json").write_text("\ufeff" + json.dumps({"threshold": threshold}))
    comm("-m", "communication_bottleneck", "--top_num", 1, "--config", tmp_path / "config.json")
    assert reason in query("SELECT reason FROM CommunicationBottleneck")[0][0]


def test_without_timeline_databases_the_bottleneck_names_the_rank_and_what_is_missing(comm, tmp_path):
    Job(slow_host=(2,)).write(tmp_path / "in", ["summary_text"])
    result = comm("-m", "communication_bottleneck", "--top_num", 1)
    assert result["communication_bottleneck"][0]["slow_rank"] == 2 and "no timeline database" in result["notes"][0]


def test_outlier_modes_add_to_the_database(comm, query, tmp_path):
    Job(layers=80, slow_host=(6,), stall=(3, 5)).write(tmp_path / "in")
    assert comm("-m", "slow_rank")["slow_rank"][0]["rank"] == 6
    assert comm("-m", "slow_link")["findings"][0]["links"][0]["src"] == 3
    assert query("SELECT rankId FROM SlowRank WHERE slowAffectCount > 4") == [(6,)]
    assert query("SELECT opTypeRelatedRanksDataSize, MaxNs > 4.2e9 FROM SlowLinkSum") == [
        (f"hcom_allReduce_8_{36 << 20}", 1)]


def test_text_export_writes_csv_from_databases_and_json_from_text(comm, tmp_path):
    Job(ranks=2).write(tmp_path / "in", EVERYTHING)
    output = tmp_path / "cluster_analysis_output"
    comm("--export_type", "text", "--rank_list", "1")
    with open(output / "CommunicationTimeSum/cluster_communication_time.csv") as file:
        assert [row["rank_id"] for row in csv.DictReader(file)] == ["1"] * (24 + 2)
    for path in tmp_path.glob("in/*/*/*.db"):
        path.unlink()
    comm()
    operators = json.loads((output / "cluster_communication.json").read_text())["(0, 1)"]["step1"]
    assert len(operators) == 24 + 2 and all(set(ranks) == {"0", "1"} for ranks in operators.values())


def test_the_later_of_two_captures_of_a_rank_is_used(comm, tmp_path):
    Job(slow_host=(1,)).write(tmp_path / "in/old", only=[1])
    old = next((tmp_path / "in/old").iterdir())
    old.rename(old.with_name("w1_20250101000000000_ascend_pt"))
    Job().write(tmp_path / "in/new")
    result = comm()
    assert result["verdict"] == "healthy" and "later capture" in result["notes"][0]


def test_a_damaged_file_is_named_and_the_next_source_takes_its_place(comm, tmp_path):
    Job(slow_host=(6,)).write(tmp_path / "in", EVERYTHING)
    damaged = [*tmp_path.glob("in/w[23]_*/*/analysis.db"), *tmp_path.glob("in/w3_*/*/communication.json"),
               *tmp_path.glob("in/w4_*/*/ascend*.db"), *tmp_path.glob("in/w5_*/profiler_metadata.json")]
    for path in damaged:
        path.write_bytes(path.read_bytes()[:path.stat().st_size // 2])
    result = comm()
    assert [finding["ranks"] for finding in result["findings"]] == [[6]]
    assert all(any(str(path) in note for note in result["notes"]) for path in damaged)


def test_csv_saved_by_a_spreadsheet_reads_the_same_and_a_bad_row_is_named(comm, tmp_path):
    Job(slow_host=(1,), overlap=True).write(tmp_path / "in", EVERYTHING[2:])
    clean = comm()
    for path in tmp_path.glob("in/*/*/*.csv"):
        path.write_text("\ufeffExported\r\n\r\n" + path.read_text().replace(",", ";"))
    assert comm() == clean
    with open(next(tmp_path.glob("in/w0_*/*/kernel_details.csv")), "a") as file:
        file.write("1;2;Add;soon;3\n")
    assert "kernel_details.csv: the start or the duration" in comm()["notes"][-1]


def test_scrambled_files_never_crash_it(fdctl, tmp_path):
    rng = random.Random(11)
    for exports in (EVERYTHING[:2], EVERYTHING[2:]):
        folder = Job(ranks=4, per_host=2, layers=8, slow_host=(1,)).write(tmp_path / exports[0], exports)
        originals = {path: path.read_bytes() for path in sorted(folder.rglob("*.*"))}
        for mode in ["all", "communication_bottleneck", "slow_rank", "slow_link"] * 4:
            for path, original in originals.items():
                content = bytearray(original)
                for at in rng.sample(range(len(content)), len(content) // 400):
                    is_digit = content[at] in b"0123456789"
                    content[at] = rng.choice(b"0123456789e-") if is_digit else content[at]
                    content[at] ^= rng.randrange(256) if path.suffix == ".db" and content[at] else 0
                path.write_bytes(content)
            done = fdctl("comm", "-d", folder, "-m", mode, "-o", tmp_path, "--html", tmp_path / "page.html", "--json",
                         status=None)
            assert json.loads(done.stdout)["verdict"] if done.returncode == 0 else done.returncode == 1, done.stderr


@pytest.mark.parametrize("arguments, status, message", [
    (["-m", "matrix"], 2, "no mode 'matrix'"), (["--export_type", "notebook"], 2, "db or text"),
    (["--top_num", "0"], 2, "at least 1"), (["--bandwidth", "HCCS"], 2, "HCCS=28"), (["--rank_list", "a"], 2, "0,1,7"),
    (["--rank_id", "9"], 1, "rank 9 is not in the capture"), (["--step_id", "9"], 1, "of step 9"),
    (["-m", "communication_bottleneck", "--step_id", "9"], 1, "step 9"),
    (["--config", "none.json"], 1, "none.json"), (["-o", "file/out"], 1, "cannot write"),
    (["--html", "file/page.html"], 1, "page.html"), (["-d", "empty"], 1, "holds no profile"),
    (["-d", "file"], 1, "not a folder")])
def test_mistakes_get_one_clear_line(fdctl, tmp_path, arguments, status, message):
    Job(ranks=2, layers=2).write(tmp_path / "in")
    (tmp_path / "file").touch()
    (tmp_path / "empty").mkdir()
    done = fdctl("comm", "-d", "in", *arguments, status=status, cwd=tmp_path)
    assert done.stdout == "" and done.stderr.count("\n") == 1 and message in done.stderr


def test_a_zero_in_a_size_distribution_loses_and_repeats_nothing(comm, query, tmp_path):
    Job(ranks=2).write(tmp_path / "in", ["summary_text"])
    for path in (tmp_path / "in").rglob("communication.json"):
        steps = json.loads(path.read_text())
        for operator in (each for step in steps.values() for each in step["collective"].values()):
            operator["Communication Bandwidth Info"]["HCCS"]["Size Distribution"] = {"1.0": [3, 0], "2.0": [0, 2.5]}
        path.write_text(json.dumps(steps))
    comm("--export_type", "db")
    assert query("SELECT DISTINCT package_size, count FROM ClusterCommunicationBandwidth "
                 f"WHERE band_type = 'HCCS' AND NOT {TOTAL} ORDER BY package_size") == [(1, 3), (2, 0)]
