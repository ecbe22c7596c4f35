"""fdctl parse, diag and single-diag on a two-server job in which one card runs out of memory."""
import json
import os
import re
import shutil

import pytest

from tests.sim.live import simulate

CULPRIT = ["node-b device-1"]
COMM = "10.7.0.1%eth0_60000_0_1772352000123456"
OUT_OF_MEMORY = "RuntimeError: NPU out of memory. Tried to allocate 2.00 GiB (NPU 1; 60.97 GiB total capacity)\n"


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def plog(root, level, pid, stamp="20260301080000000"):
    return root / f"process_log/{level}/plog/plog-{pid}_{stamp}.log"


def line(level, module, pid, time, text):
    return f"[{level}] {module}({pid},python):2026-03-01-{time}.000.000 [source.cc:1][{pid}]{text}\n"


def write_rank(root, rank):
    pid, device = 700 + rank, rank % 2
    write(plog(root, "run", pid), line(
        "INFO", "HCCL", pid, "08:00:00",
        f"HcclCommInitRootInfo success, rankNum[4], rank[{rank}], rootInfo identifier[{COMM}], "
        f"server[10.7.0.{rank // 2 + 1}%eth0], logicDevId[{device}]"))
    if rank == 3:
        errors = line("ERROR", "RUNTIME", pid, "08:10:00", "rtMalloc:ErrCode=207001, desc=[driver error:out of memory]")
    else:
        errors = "".join(line("ERROR", "HCCL", pid, "08:40:36", "Task run failed, " + text) for text in (
            f"base information is streamID:[3], taskID[7], taskType[Notify Wait], tag[AllReduce_{COMM}].",
            "para information is notify id:[0x0000000100000050], stage:[0], remote rank:[3]."))
    write(plog(root, "debug", pid), errors)


@pytest.fixture
def logs(tmp_path):
    for rank in range(4):
        write_rank(tmp_path / "logs" / ("node-a", "node-b")[rank // 2], rank)
    return tmp_path / "logs"


@pytest.fixture
def diag(fdctl):
    return lambda folder, *flags: json.loads(fdctl("diag", "-i", folder, "--json", *flags).stdout)


def culprits(report):
    return report["Root_Cluster"]["root_cause_device"]


def test_diag_prints_status_lines_and_writes_the_report(fdctl, logs, tmp_path):
    done = fdctl("diag", "-i", logs, "-o", tmp_path / "out")
    lines = done.stdout.splitlines()
    task = re.match(r"The diag job starts\. Please wait\. Job id: \[(\d{20}_[-0-9a-f]{36})\]", lines[0])[1]
    assert lines[-1] == "The diag job is complete."
    assert max(map(len, lines[1:])) <= 80
    assert CULPRIT[0] in lines[1]
    assert done.stderr == ""
    text = (tmp_path / "out/fault_diag_result/diag_report.json").read_text()
    assert text.startswith('{\n    "Version": ')
    report = json.loads(text)
    assert report["Task_id"] == task
    assert culprits(report) == report["Verdict"]["findings"][0]["devices"] == CULPRIT
    assert report["Root_Cluster"]["detect_workers_devices"] == {"node-b": ["1"]}
    graph = report["Verdict"]["waiting_graph"]
    assert [graph["vertices"][index] for index in graph["culprits"]] == CULPRIT
    waiters = {graph["vertices"][edge[0]] for edge in graph["edges"] if edge[1] in graph["culprits"]}
    assert waiters >= {"node-a device-0", "node-a device-1", "node-b device-0"}


def test_parsed_and_raw_folders_mix(fdctl, diag, logs, tmp_path):
    mixed = tmp_path / "mixed"
    shutil.copytree(logs / "node-a", mixed / "node-a")
    done = fdctl("parse", "-i", logs / "node-b", "-o", mixed / "node-b")
    assert done.stdout.endswith("The parse job is complete.\n")
    assert "out of memory" in (mixed / "node-b/plog-parser-703-1.log").read_text()
    record = json.loads((mixed / "node-b/ascend-rc-parser.json").read_text())["703"]
    assert record["base"]["rank_map"] == {COMM: {"rank_id": "3", "rank_num": 4}}
    assert record["error"] == {"first_error_time": "2026-03-01-08:10:00.000000", "first_error_module": "RUNTIME"}
    from_parsed, from_raw = diag(mixed), diag(logs)
    assert from_parsed["Verdict"].pop("input")["servers"] == from_raw["Verdict"].pop("input")["servers"] == 2
    assert from_parsed | {"Task_id": ""} == from_raw | {"Task_id": ""}
    assert "not empty" in fdctl("parse", "-i", logs / "node-a", "-o", mixed / "node-b", status=1).stderr


def test_a_folder_that_ascend_fd_parsed_mixes_with_raw_ones(diag, logs):
    shutil.rmtree(logs / "node-b")
    records = {700 + rank: {
        "start_train_time": "2026-03-01-08:00:00.000000",
        "base": {"phy_device_id": str(rank % 2), "server_id": "10.7.0.2",
                 "rank_map": {COMM: {"rank_id": str(rank), "rank_num": 4}}}} for rank in (2, 3)}
    records[702]["error"] = {"timeout_error_events_list": [
        {"error_type": "Notify", "error_time": "2026-03-01-08:40:36.000000", "identifier": COMM, "remote_rank": "3"}]}
    write(logs / "node-b/ascend-rc-parser.json", json.dumps(records) + "\r\n")
    assert culprits(diag(logs)) == CULPRIT


def test_one_servers_folder_is_one_worker(diag, logs):
    report = diag(logs / "node-b")
    assert report["Verdict"]["nodes"] == ["node-b"]
    assert culprits(report) == CULPRIT
    assert diag(logs / "node-b/process_log")["Verdict"]["ranks"] == report["Verdict"]["ranks"]


@pytest.mark.parametrize("name", ["slurm-9.out", "messages", "dl_log/volcano-scheduler.log"])
def test_logs_beside_the_workers_do_not_merge_them(diag, logs, name):
    write(logs / name, "step 1\n")
    assert culprits(diag(logs)) == CULPRIT


def test_every_rotated_file_is_read(diag, logs):
    for minute in range(1, 6):
        for hour in ("07", "09"):
            write(plog(logs / "node-b", "debug", 703, f"20260301{hour}0{minute}00000"),
                  line("INFO", "GE", 703, f"08:0{minute}:00", "step"))
    assert "out of memory" in diag(logs)["Root_Cluster"]["show_device_info"]["error_log"]


def test_bad_files_are_named_and_the_rest_is_diagnosed(fdctl, logs):
    half = plog(logs / "node-a", "debug", 700)
    write(half, half.read_bytes() + b"[ERROR] HCCL(700,py")
    invalid = plog(logs / "node-b", "debug", 703)
    write(invalid, b"\xff\xfe\n" + invalid.read_bytes())
    binary = write(logs / "node-a/train.log", bytes(range(256)) * 8)
    archive = write(logs / "node-a/messages-1.gz", b"\x1f\x8b")
    os.mkfifo(logs / "node-b/dmesg")
    (logs / "node-b/loop").symlink_to(logs / "node-b")
    (logs / "node-c").mkdir()
    done = fdctl("diag", "-i", logs, "--json")
    report = json.loads(done.stdout)
    assert culprits(report) == CULPRIT
    named = {gap["node"] + "/" + os.path.basename(gap["file"]) for gap in report["Verdict"]["gaps"]}
    assert named == {f"node-a/{file.name}" for file in (half, binary, archive)} | {"node-b/dmesg", "node-c/"}
    assert all(name in done.stderr for name in (half.name, binary.name, archive.name, "dmesg", "node-c"))


def test_a_folder_without_logs_says_what_was_looked_for(fdctl, tmp_path):
    write(tmp_path / "in/node-a/README.txt", "hello\n")
    done = fdctl("diag", "-i", tmp_path / "in", "-o", tmp_path / "out", status=1)
    assert "plog-<pid>" in done.stderr
    assert "Error: Execute cmd [fdctl diag] failed. The error is: [FileNotExistError(502): no logs" in done.stdout
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("arguments", [
    ["diag", "-o", "x"], ["diag", "-i", "x", "-o", "x", "-s", "rack"], ["parse", "-o", "x"],
    ["parse", "-i", "x"], ["single-diag", "-i", "x", "-o", "x", "stray"], ["single-diag", "-i", "x", "-o", "x", "-p"]])
def test_wrong_usage(fdctl, arguments):
    assert "--help" in fdctl(*arguments, status=2).stderr


def test_fail_on_fault_and_attempt(fdctl, logs):
    fdctl("diag", "-i", logs, "--json", "--fail-on-fault", status=3)
    assert "no attempt 4" in fdctl("diag", "-i", logs, "--json", "--attempt", 4, status=1).stderr
    for folder in logs.glob("*/process_log/debug"):
        shutil.rmtree(folder)
    fdctl("diag", "-i", logs, "--json", "--fail-on-fault")


def test_single_diag_takes_source_flags_over_the_input_folder(fdctl, tmp_path):
    write(tmp_path / "in/train.log", "Segmentation fault (core dumped)\n")
    consoles = write(tmp_path / "first", "step 1\n"), write(tmp_path / "second", OUT_OF_MEMORY)
    fdctl("single-diag", "-i", tmp_path / "in", "--train_log", *consoles, "-o", tmp_path)
    report = json.loads((tmp_path / "fault_diag_result/diag_report.json").read_text())
    assert "Root_Cluster" not in report
    [fault] = report["Knowledge_Graph"]["fault"]
    assert "memory" in fault["cause_en"].lower()
    assert fault["fault_source"][0].startswith("worker-local")


@pytest.mark.parametrize("spare, is_found", [(0, True), (-1, False), (5, True), (10**7, True)])
def test_train_log_size_keeps_the_whole_lines_at_the_end_of_a_console(fdctl, tmp_path, spare, is_found):
    steps = "step 1 done\n" * 200_000
    write(tmp_path / "in/train.log", steps + OUT_OF_MEMORY + steps)
    size = len(OUT_OF_MEMORY + steps) + spare
    fdctl("config", "-u", write(tmp_path / "config.json", json.dumps({"train_log_size": size})))
    assert ("out of memory" in fdctl("single-diag", "-i", tmp_path / "in", "--json").stdout) == is_found


def test_the_report_has_a_build_date_and_quotes_no_line_in_its_timeline(diag, logs):
    report = diag(logs)
    assert re.fullmatch(r"\d{4}-\d\d-\d\d", report["Build_Time"])
    first = report["Verdict"]["timeline"][0]
    assert [first["device"]] == CULPRIT and first["text"] == "evidence for the finding (own-fault)"


def cleaned_record(rank, lines, **error):
    """One process of ascend-rc-parser.json, in a job of four on one server."""
    first = lines[0].split("):")[1][:19] + ".000000" if lines else "9999-12-31-23:59:59.999999"
    base = {"phy_device_id": str(rank), "device_ip": f"10.8.0.{rank}", "server_id": "10.7.0.1",
            "rank_map": {COMM: {"rank_id": str(rank), "rank_num": 4}}}
    return {"base": base, "start_train_time": "2026-03-01-08:00:00.000000", "show_logs": {"error": lines},
            "error": {"first_error_time": first, **error}}


def test_lines_quoted_by_ascend_fd_reveal_an_event_wait_and_a_cqe_of_the_teardown(diag, tmp_path):
    timeout = line("ERROR", "HCCL", 1, "08:40:00", "Task run failed")
    waits = [{"error_type": "Notify", "error_time": "2026-03-01-08:40:00.000000", "remote_rank": "3"}]
    cqe = line("ERROR", "HCCL", 1, "08:40:50", "[Heartbeat]cqe err status[12], ip:[10.8.0.1]")
    event_wait = line("ERROR", "RUNTIME", 1, "08:40:00", "event wait timeout occurred during task execution")
    records = [cleaned_record(0, [timeout, cqe], timeout_error_events_list=waits, cqe_links=["10.8.0.1"]),
               cleaned_record(1, [timeout.replace("40:00", "40:01")], timeout_error_events_list=[
                   {**waits[0], "error_time": "2026-03-01-08:40:01.000000"}]),
               cleaned_record(2, [event_wait]), cleaned_record(3, [])]
    write(tmp_path / "in/w/ascend-rc-parser.json", json.dumps(dict(enumerate(records, 700))))
    assert culprits(diag(tmp_path / "in")) == ["w device-3"]


def test_an_error_without_a_time_is_not_dated_1970(diag, tmp_path):
    write(tmp_path / "in/w/ascend-rc-parser.json", json.dumps({700: cleaned_record(0, [], first_error_module="HCCP")}))
    assert diag(tmp_path / "in")["Root_Cluster"]["first_error_device"] == "w device-0: time unknown"


def test_custom_logs_are_read_as_configured(fdctl, tmp_path):
    config = {"custom_parse_file": [{"file_path_glob": "app/*.trace", "source_file": ["TrainLog"]}]}
    fdctl("config", "-u", write(tmp_path / "config.json", json.dumps(config)))
    write(tmp_path / "in/app/a.trace", OUT_OF_MEMORY)
    fdctl("single-diag", "--custom_log", tmp_path / "in", "--json", "--fail-on-fault", status=3)


def test_each_inference_instance_gets_its_own_report(fdctl, logs, tmp_path):
    write(logs / "node-a/mindie-cluster-info.json", json.dumps({"prefill": ["10.9.0.1"], "de/code": ["10.9.0.2"]}))
    for number, node in enumerate(("node-a", "node-b"), 1):
        write(logs / node / "server-info.json", json.dumps({"container_ip": f"10.9.0.{number}"}))
    fdctl("diag", "-i", logs, "-o", tmp_path)
    decode, prefill = sorted((tmp_path / "fault_diag_result").iterdir())
    assert prefill.name == "diag_report_prefill.json"
    assert json.loads(decode.read_text())["Verdict"]["instance"] == "de/code"
    assert culprits(json.loads(decode.read_text())) == CULPRIT


def test_super_pod_ties_bmc_and_switch_to_their_host(fdctl, logs, tmp_path):
    pod = tmp_path / "pod"
    shutil.copytree(logs, pod / "host")
    write(pod / "host/node-b/dmidecode.txt", "System Information\n\tSerial Number: SN2\n")
    write(pod / "bmc/b2/fruinfo.txt", "Board Serial Number : BOARD2\r\nProduct Serial Number : SN2\r\n")
    write(pod / "lcne/s2/server-info.json", json.dumps({"Board Serial Number": "BOARD2", "switchId": "4"}))
    fdctl("diag", "-i", pod, "-o", tmp_path, "-s", "super_pod")
    first, second = json.loads((tmp_path / "fault_diag_result/topo_info.json").read_text())["super_pod_topo_info"]
    assert first["bmc"] == first["lcne"] == []
    assert second["host"] == {"log_dir": str(pod / "host/node-b"), "serial_number": "SN2"}
    assert [second["bmc"][0]["log_dir"], second["lcne"][0]["slot_id"]] == [str(pod / "bmc/b2"), "4"]


def test_a_victims_timeout_is_not_shown_as_the_cause(fdctl, tmp_path):
    simulate(tmp_path / "logs", "host-hang-without-heartbeat")
    table = fdctl("diag", "-i", tmp_path / "logs", "-o", tmp_path / "out", "--full").stdout
    assert "CONFIRMED" in table and "AISW_CANN_HCCL_027" in table
    assert "suspected root cause" not in table and "First error lines" not in table


def test_every_instance_of_a_simulated_service_blames_the_dead_prefill_device(fdctl, tmp_path):
    simulate(tmp_path / "logs", "prefill-device-dies")
    fdctl("diag", "-i", tmp_path / "logs", "-o", tmp_path)
    prefill, pulling, linking = (json.loads(path.read_text())
                                 for path in sorted((tmp_path / "fault_diag_result").iterdir()))
    assert prefill["Verdict"]["state"] == "confirmed" and len(culprits(prefill)) == 1
    assert culprits(pulling) == culprits(linking) == culprits(prefill)
    assert pulling["Root_Cluster"]["fault_description"]["code"] == 129


@pytest.mark.parametrize("scenario", ["ai-core-fault", "retry-fails", "tls-differs", "restart-beside-healthy-job"])
def test_forked_ranks_get_the_verdict_of_ranks_with_their_own_files(fdctl, diag, tmp_path, scenario):
    def written(name, *flags):
        return simulate(tmp_path / name, scenario, "--shifted-ids", *flags)

    def verdict(folder):
        whole = diag(folder)["Verdict"]
        return whole["state"], whole["summary"], [(one["devices"], one["action"]) for one in whole["findings"]]

    wanted = verdict(written("own"))
    assert wanted[2]
    assert verdict(written("first-rank", "--forked", "--parent-is-rank")) == wanted
    assert verdict(written("forked", "--forked")) == wanted
    for worker in (tmp_path / "forked").iterdir():
        fdctl("parse", "-i", worker, "-o", tmp_path / "parsed" / worker.name)
    assert verdict(tmp_path / "parsed") == wanted
    ranks = len(list((tmp_path / "forked/worker-3/process_log/run").glob("device-*")))
    assert len(list((tmp_path / "parsed/worker-3").glob("plog-parser-*.log"))) == ranks + 1
