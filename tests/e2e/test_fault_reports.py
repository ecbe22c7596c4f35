"""Logs in the shapes that users post in bug reports: the first fault must quote the line that explains the failure."""
import json
import shutil
from pathlib import Path

import pytest

REPORTS = Path(__file__).parent / "reports"
NO_FAULT = "NORMAL_OR_UNSUPPORTED"

# Case, a part of the decisive line, and the root cause device where the logs single one out.
FAILURES = [
    ("aicore-timeout-among-waits", "aicore timeout", "worker-0 device-6"),
    ("chip-heartbeat-lost", "Heartbeat lost!", "worker-0 device-4"),
    ("disk-full", "No space left on device", None),
    ("docker-kv-cache", "No available memory for the cache blocks", None),
    ("error-in-api-answer", "NPU out of memory", None),
    ("missing-library", "libhccl.so: cannot open", None),
    ("own-bug-then-timeouts", "KeyError: 'answer'", "worker-0 device-5"),
    ("rendezvous-port", "Address already in use", None),
    ("segfault-in-loader", "Segmentation fault", None),
    ("shape-mismatch", "The k-axis of the two inputs are different", None),
    ("sigkill-host-memory", "Killed process 70512", None),
    ("slurm-hbm-error", "UCE ERROR", "worker-0 device-2"),
    ("tiling-failed", "groupNum should be at most 1024", None),
    ("uncaught-in-thread", "pinned buffer 7 was freed twice", None),
    ("unknown-cann-code", "shifts has 3 entries", None),
    ("wrapped-connect-timeout", "Getting socket times out", None),
]


@pytest.fixture
def diagnose(fdctl, tmp_path):
    def run(logs):
        fdctl("diag", "-i", logs, "-o", tmp_path)
        return json.loads((tmp_path / "fault_diag_result/diag_report.json").read_text())
    return run


def codes(report):
    return [fault["code"] for fault in report["Knowledge_Graph"]["fault"]]


def first_key_log(report):
    return next(iter(report["Knowledge_Graph"]["fault"][0]["event_attr"].values()))[0]["key_info"]


@pytest.mark.parametrize("case, decisive, device", FAILURES, ids=[case for case, _, _ in FAILURES])
def test_first_fault_quotes_the_decisive_line(diagnose, case, decisive, device):
    report = diagnose(REPORTS / case)
    assert decisive in first_key_log(report), codes(report)
    if device:
        assert report["Root_Cluster"]["root_cause_device"] == [device]


@pytest.mark.parametrize("case", ["healthy-teardown", "healthy-after-repair"])
def test_healthy_job_has_no_fault(diagnose, case):
    report = diagnose(REPORTS / case)
    assert codes(report) == [NO_FAULT]
    assert report["Root_Cluster"]["root_cause_device"] == ["Unknown Device"]


def test_kernel_line_from_before_the_job_is_left_out(diagnose):
    assert "Comp_OS_Kernel_FS_02" not in codes(diagnose(REPORTS / "disk-full"))


def test_versions_come_from_the_console(diagnose):
    versions = diagnose(REPORTS / "healthy-teardown")["Knowledge_Graph"]["version_info"]
    assert versions == {"pytorch_version": "2.5.1", "torch_npu_version": "2.5.1.post1"}


def test_console_saved_on_windows_gives_the_same_faults(diagnose, tmp_path):
    clean = diagnose(REPORTS / "aicore-timeout-among-waits")
    console = shutil.copytree(REPORTS / "aicore-timeout-among-waits", tmp_path / "saved") / "worker-0/train.log"
    console.write_bytes(b"\xef\xbb\xbf" + console.read_bytes().replace(b"\n", b"\r\n"))
    assert diagnose(tmp_path / "saved")["Knowledge_Graph"] == clean["Knowledge_Graph"]
