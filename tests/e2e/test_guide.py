"""Runs the commands of the guide and the README on simulated jobs, and compares what they print with the page."""
import getpass
import os
import re
import shutil
import subprocess

import pytest

from tests.cluster import PATIENCE_S, PROGRAMS, Cluster, wait_for
from tests.manual import transcript
from tests.profiles import Job
from tests.sim.live import SimulatedServers, simulate

# What differs from run to run, and its stand-in. Names of nodes, devices and ranks must be as on the page.
VARYING = [
    (r"\d{4}-\d\d-\d\d[ -]\d\d:\d\d:\d\d(\.\d+)*", "TIME"),
    (r"\b\d+(\.\d+)? ?(ms|s|kB|秒)(?![a-z])", "AMOUNT"),
    (r"(?i)pid \d+", "PID"),
    (r"\d+/200000|[▁-█]+", "STEPS"),
]
SHORTEST_SAMPLING_S = 5
WAITING = "train_step (/job/train.py:212);all_reduce (/env/site-packages/torch/distributed/distributed_c10d.py:2501)"
COMPUTING = "train_step (/job/train.py:205);forward (/job/model.py:40)"


def comparable(text):
    """Lines wrap and columns align by the width of what varies, so blanks do not count."""
    text = " ".join(text.split())
    for pattern, stand_in in VARYING:
        text = re.sub(pattern, stand_in, text)
    return text.replace(" ", "")


def run(command, folder, environment):
    """Returns what it prints, as if `folder` were /data and the user were alice."""
    done = subprocess.run(re.sub(r"--sample \d+", f"--sample {SHORTEST_SAMPLING_S}", command), shell=True, cwd=folder,
                          env={**os.environ, **environment, "PATH": f"{PROGRAMS}:{os.environ['PATH']}"}, text=True,
                          capture_output=True, timeout=2 * PATIENCE_S)
    assert done.returncode == 0, f"{command}:\n{done.stdout}{done.stderr}"
    return re.sub(rf"\b{getpass.getuser()}\b", "alice", done.stdout.replace(str(folder), "/data"))


def follow(heading, folder, environment, page="guide.md"):
    """A line of three dots on the page stands for lines that it leaves out."""
    for command, shown in transcript(page, heading):
        printed = run(command, folder, environment)
        parts = [re.escape(comparable(part)) for part in re.split(r"(?m)^ *\.\.\.\n", shown)]
        assert re.fullmatch(".*".join(parts), comparable(printed)), f"$ {command}\n{printed}\nbut {page} has\n{shown}"


@pytest.fixture
def hung(tmp_path):
    with Cluster(tmp_path, "--hang-after", 3) as cluster, SimulatedServers(cluster).running(
            "llama-70b", "silent-loader", "--culprit", 11, "--warm-up", 6, "--exec-timeout", 900):
        wait_for(lambda: cluster.json("alerts"), "the alert", 2 * PATIENCE_S, pause_s=0.5)
        yield cluster


@pytest.fixture
def slow(tmp_path):
    """The card of rank 10 is hot, and its peers wait for it."""
    with Cluster(tmp_path) as cluster:
        servers = SimulatedServers(cluster, 2, ["--metrics-interval=0.5"], library=True)
        for tools in servers.nodes:
            for device in range(8):
                tools.set(f"{device}.clock", "1800 95 60")
                tools.traffic(device, 1_000_000, 1000)
        servers.nodes[1].set("2.clock", "1100 95 108")
        with servers.running("glm-32b", "silent-loader", "--warm-up", 900):
            wait_for(lambda: (cluster.job("glm-32b") or {}).get("ranks") == 16 and cluster.json("alerts"), "the alert",
                     pause_s=0.5)
            for rank in cluster.json("report", "glm-32b")["Verdict"]["processes"]:
                waits = 5 if rank["rank"] == 10 else 240 + rank["rank"] % 3
                spy = servers.logs / rank["node"] / "py-spy"
                spy.mkdir(exist_ok=True)
                thread = f"thread ({rank['pid']}): MainThread"
                (spy / f"{rank['pid']}.record").write_text(
                    f"{thread};{WAITING} {waits}\n{thread};{COMPUTING} {600 - waits}\n")
            Job(ranks=16, per_host=8, slow_device=(10,), host_name="worker-{}").write(tmp_path / "profiles")
            yield cluster


@pytest.fixture(scope="module")
def failed(tmp_path_factory):
    """The third job to fail on one card. After that, the driver reports a fault of the card too."""
    with Cluster(tmp_path_factory.mktemp("died"), secure=True) as cluster:
        servers = SimulatedServers(cluster, 2, ["--link-interval=2"], library=True)
        for job, timeout_s in [("bert-large", 2), ("t5-11b", 2), ("qwen-72b", 12)]:
            servers.run(job, "chip-failure", "--culprit", 10, "--exec-timeout", timeout_s)
            cluster.final_report(job)
        servers.nodes[1].push(2, "80E01801", "raised")
        wait_for(lambda: cluster.json("actions"), "the decision to take the node out")
        yield cluster, servers.nodes[1]


def test_a_job_hangs(hung):
    follow("A job hangs", hung.folder, hung.environment)
    for page in "../README.md", "../README.zh.md":
        follow("faultd", hung.folder, hung.environment, page)


def test_a_job_died(failed):
    cluster, _ = failed
    follow("A job died", cluster.folder, cluster.environment)


def test_a_job_is_slow(slow):
    follow("A job is slow", slow.folder, slow.environment)


def test_somebody_sent_me_logs(tmp_path):
    simulate(tmp_path / "logs", "out-of-memory", "--culprit", 21)
    shutil.make_archive(tmp_path / "logs", "gztar", tmp_path, "logs")
    follow("Somebody sent me logs", tmp_path, {})


def test_a_card_keeps_failing(failed):
    cluster, tools = failed
    follow("A card keeps failing", cluster.folder, cluster.environment)
    tools.push(2, "80E01801", "recovered")
    follow("After the repair", cluster.folder, cluster.environment)
