"""A rank is not blamed for a log that was not read, and a job with unread evidence is not healthy."""
import gzip
import json
import shutil

import pytest

from tests.sim.live import simulate

CULPRIT = "worker-1 device-3"
TRACEBACK = 'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\nValueError: no such split\n'


def pack(file):
    """Leaves only the start of a compressed copy."""
    file.with_name(file.name + ".gz").write_bytes(gzip.compress(file.read_bytes())[:20])
    file.unlink()


def dangle(file):
    file.unlink()
    file.symlink_to("nowhere")


TELLING = {
    "packed": pack,
    "binary": lambda file: file.write_bytes(gzip.compress(file.read_bytes())),
    "cut": lambda file: file.write_bytes(file.read_bytes()[:60]),
    "empty": lambda file: file.write_bytes(b""),
    "unreadable": dangle,
}
DAMAGES = {**TELLING, "unlinked": lambda file: file.unlink()}


@pytest.fixture
def verdict(fdctl):
    def run(folder, status=3):
        return json.loads(fdctl("diag", "-i", folder, "--json", "--fail-on-fault", status=status).stdout)["Verdict"]
    return run


@pytest.fixture
def hang(tmp_path):
    return simulate(tmp_path / "logs", "host-hang-without-heartbeat", "--culprit", "11")


def debug_logs(server):
    return sorted(server.glob("process_log/debug/plog/*"))


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_log_far_from_the_culprit_changes_nothing(verdict, hang, damage):
    DAMAGES[damage](debug_logs(hang / "worker-2")[0])
    assert [finding["devices"] for finding in verdict(hang)["findings"]] == [[CULPRIT]]


@pytest.mark.parametrize("damage", DAMAGES)
def test_two_silent_ranks_of_one_communicator_are_candidates(fdctl, verdict, hang, tmp_path, damage):
    file = debug_logs(hang / "worker-1")[0]
    DAMAGES[damage](file)
    [finding] = verdict(hang)["findings"]
    assert (finding["state"], finding["devices"], len(finding["candidates"])) == ("undetermined", [], 2)
    assert CULPRIT in [place["name"] for place in finding["candidates"]]
    assert file.name.split("_")[0] in finding["advice"] and "on worker-1" in finding["advice"]
    assert "Candidates" in fdctl("diag", "-i", hang, "-o", tmp_path / "out").stdout


def test_a_parsed_folder_keeps_what_was_not_read(fdctl, verdict, hang, tmp_path):
    pack(debug_logs(hang / "worker-1")[0])
    for server in hang.iterdir():
        fdctl("parse", "-i", server, "-o", tmp_path / "parsed" / server.name)
    assert verdict(tmp_path / "parsed")["findings"] == verdict(hang)["findings"]


@pytest.mark.parametrize("damage", TELLING)
def test_a_job_with_unread_logs_is_undetermined(verdict, tmp_path, damage):
    logs = simulate(tmp_path / "logs", "clean-end")
    assert verdict(logs, status=0)["state"] == "healthy"
    first, *others = sorted(logs.glob("*/process_log/*/*/*"))
    TELLING[damage](first)
    assert first.name in verdict(logs)["summary"]
    for file in others:
        TELLING[damage](file)
    assert verdict(logs)["state"] == "undetermined"


def test_a_job_with_an_empty_or_missing_server_is_undetermined(verdict, tmp_path):
    logs = simulate(tmp_path / "logs", "clean-end")
    shutil.rmtree(logs / "worker-2/process_log")
    assert "worker-2: its folder holds no logs" in verdict(logs)["summary"]
    (logs / "worker-2").rmdir()
    assert "24 of the job's 32 ranks" in verdict(logs)["summary"]


@pytest.mark.parametrize("text", ["", " \n\n"])
def test_an_empty_console_is_undetermined(verdict, tmp_path, text):
    (tmp_path / "train.log").write_text(text)
    assert "train.log" in verdict(tmp_path)["summary"]


def test_an_empty_standard_error_and_lost_metrics_leave_a_job_healthy(fdctl, tmp_path):
    (tmp_path / "job.out").write_text("step 1 loss 2.5\n")
    (tmp_path / "job.err").touch()
    (tmp_path / "npu_0_details.csv").symlink_to("nowhere")
    fdctl("diag", "-i", tmp_path, "-p", "--json", "--fail-on-fault")


def test_a_piped_console_is_read(fdctl, verdict, tmp_path):
    done = fdctl("single-diag", "--train_log", "/dev/stdin", "--json", "--fail-on-fault", input=TRACEBACK, status=3)
    assert "no such split" in done.stdout
    fdctl("parse", "--train_log", "/dev/stdin", "-o", tmp_path / "parsed/worker-0", input=TRACEBACK)
    assert "no such split" in json.dumps(verdict(tmp_path / "parsed"))
    fdctl("single-diag", "--train_log", "/dev/stdin", "--json", "--fail-on-fault", input="", status=3)
