"""A rank that is held back by the limit of a real cgroup."""
import os
import subprocess
from pathlib import Path

import pytest

from tests.cluster import Cluster, wait_for

BUSY_RANK = """mkdir -p "$ASCEND_PROCESS_LOG_PATH/run/plog"
echo "[INFO] HCCL($$,test):$(date +%F-%T).000.000 [op.cc:1] started" > "$ASCEND_PROCESS_LOG_PATH/run/plog/plog-$$_1.log"
while :; do :; done"""


@pytest.fixture
def tenth_of_a_core():
    """A new cgroup of either version. It is at the top, as version 2 gives no limits below one that has processes."""
    version_1 = Path("/sys/fs/cgroup/cpu")
    group = (version_1 if version_1.exists() else version_1.parent) / f"faultd-test-{os.getpid()}"
    try:
        group.mkdir()
        (group / ("cpu.cfs_quota_us" if version_1.exists() else "cpu.max")).write_text("10000")
    except OSError as error:
        pytest.skip(f"cannot make a cgroup with a CPU limit: {error}")
    else:
        yield group
    finally:
        if group.exists():
            group.rmdir()


def test_the_limit_is_named_as_what_took_the_cpu(tenth_of_a_core, tmp_path):
    logs = tmp_path / "logs"
    logs.mkdir()
    with Cluster(tmp_path / "cluster") as cluster:
        cluster.start_agent("n0", "--plog-dir", logs, "--metrics-interval=0.5", "--journal=none", "--messages=none",
                            "--host-log-dir=none")
        environment = {"PATH": os.environ["PATH"], "FD_JOB_ID": "limited", "ASCEND_PROCESS_LOG_PATH": str(logs)}
        rank = subprocess.Popen(["/bin/sh", "-c", BUSY_RANK], env=environment,
                                preexec_fn=lambda: (tenth_of_a_core / "cgroup.procs").write_text("0"))

        def competitors():
            fault = cluster.json("report", "limited", "-p")["Node_Anomaly"]["fault"][0]
            return [detail.get("taken_by") for detail in fault.get("fault_details", [])]
        try:
            wait_for(lambda: cluster.json("jobs"), "the job")
            wait_for(lambda: competitors() == ["the CPU limit of its cgroup"], "the limit to be named")
        finally:
            rank.kill()
            rank.wait()
