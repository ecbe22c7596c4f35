"""Which processes are one job, under real agents and a real aggregator, when no scheduler gives an id."""
import os
import sys
from pathlib import Path

import pytest

from tests.agent.node import CONTAINER, Rank, append, needs_namespaces
from tests.cluster import Cluster, wait_for
from tests.limits import new_cgroup

TRACEBACK = 'Traceback (most recent call last):\n  File "train.py", line 1, in <module>\nValueError: sample too long\n'
MEETING = {"MASTER_ADDR": "localhost", "MASTER_PORT": "6000", "WORLD_SIZE": "2"}


class Site:
    """One node. Its shells have no job id."""

    def __init__(self, cluster):
        self.cluster, self.folder, self.shells = cluster, cluster.folder, []
        self.logs = self.folder / "logs"
        cluster.start_agent("n", "--plog-dir", self.logs, "--host-log-dir", self.folder / "host", "--messages=none",
                            "--hccn-tool", self.folder / "missing", "--npu-smi", self.folder / "missing")

    def shell(self, console, prefix=(), **environment):
        with (self.folder / console).open("a") as file:
            shell = Rank(self.logs, {"FD_JOB_ID": None, **environment}, prefix, stdout=file, cwd=self.folder)
        self.shells.append(shell)
        return shell

    def facts(self, job, fact):
        return [event for event in self.cluster.json("events", job) if fact in event]

    def jobs(self, ranks):
        """The ids, oldest first, once that many ranks have started."""
        def started():
            ids = [job["id"] for job in self.cluster.json("jobs")][::-1]
            return sum(len(self.facts(job, "start")) for job in ids) == ranks and ids
        return wait_for(started, f"{ranks} ranks")

    def has_fault(self, job):
        return any("sample too long" in event["text"] for event in self.facts(job, "fault"))


@pytest.fixture
def site(tmp_path):
    with Cluster(tmp_path) as cluster:
        site = Site(cluster)
        (tmp_path / "traceback").write_text(TRACEBACK)
        yield site
        (tmp_path / "go").touch()
        for shell in site.shells:
            shell.process.kill()
            shell.process.wait()


def launch(launcher, variables="", then="true"):
    """Starts two workers as torchrun does. They end when the file `go` exists."""
    worker = f"sh -c 'until [ -e go ]; do sleep 0.05; done; {then}'"
    launcher.run("".join(f"{variables} TORCHELASTIC_RUN_ID=none RANK={rank} {worker} & " for rank in range(2)) + "true")


def finish(site, launcher):
    (site.folder / "go").touch()
    launcher.run("wait; rm go")


def test_second_run_on_one_port_is_another_job(site):
    first = site.shell("train.log", **MEETING)
    launch(first, then="cat traceback; exit 1")
    assert site.jobs(2) == ["n:6000"]
    finish(site, first)
    first.exit(1)
    launch(site.shell("train.log", **MEETING))
    assert site.jobs(4) == ["n:6000~1", "n:6000~2"]
    assert (site.has_fault("n:6000~1"), site.has_fault("n:6000")) == (True, False)


def test_restart_by_the_same_launcher_is_the_same_job_even_across_the_agents_restart(site):
    launcher = site.shell("train.log", TORCHELASTIC_MAX_RESTARTS="1", **MEETING)
    launch(launcher, then="exit 1")
    site.jobs(2)
    finish(site, launcher)
    site.cluster.final_report("n:6000")
    site.cluster.agents["n"].stop()
    launch(launcher, "MASTER_PORT=6001 TORCHELASTIC_RESTART_COUNT=1")
    site.cluster.agents["n"].start()
    assert site.jobs(4) == ["n:6000"]


@needs_namespaces
@pytest.mark.parametrize("by_launcher", [True, False])
def test_containers_on_one_local_port_are_two_jobs(site, by_launcher):
    for number, name in enumerate(["left", "right"]):
        container = site.shell(name, [*CONTAINER, "--net"], ASCEND_PROCESS_LOG_PATH=str(site.logs / name), **MEETING)
        container.root = site.logs / name
        launch(container) if by_launcher else container.log("hello")
        ids = site.jobs((number + 1) * (1 + by_launcher))
    container.run("cat traceback")
    wait_for(lambda: site.has_fault(ids[1]), "the fault")
    assert len(ids) == 2 and not site.has_fault(ids[0])


@pytest.mark.parametrize("method", ["fork", "spawn"])
@pytest.mark.parametrize("meeting", [{}, MEETING])
def test_workers_of_one_parent_are_one_job_with_its_console(site, method, meeting):
    bystander = site.shell("other.log")
    bystander.log("hello")
    append(site.folder / "serve.py", f"""
import multiprocessing, os, sys
sys.path.insert(0, {str(Path(__file__).parents[1] / "agent")!r})
from program import log, wait_for_file

def work():
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    log("hello")
    wait_for_file("go")

if __name__ == "__main__":
    log("hello")
    os.environ.update({meeting!r})
    for _ in range(2):
        multiprocessing.get_context({method!r}).Process(target=work).start()
    wait_for_file("fail")
    print(open("traceback").read(), flush=True)
""")
    site.jobs(1)
    site.shell("serve.log").send(f"{sys.executable} -B serve.py")
    other, job = site.jobs(4)
    (site.folder / "fail").touch()
    wait_for(lambda: site.has_fault(job), "the parent's fault")
    assert not site.has_fault(other)


@pytest.mark.parametrize("own", ["", "MASTER_ADDR=localhost MASTER_PORT=6000 WORLD_SIZE=1 RANK=0"])
def test_launcher_with_a_plog_is_a_part_of_its_workers_job(site, own):
    (site.folder / "torchrun").symlink_to("/bin/sh")
    launcher = site.shell("train.log", ["sh", "-c", f"{own} exec ./torchrun"])
    launcher.log("hello")
    site.jobs(1)
    launch(launcher, "MASTER_ADDR=localhost MASTER_PORT=6000 WORLD_SIZE=2", then="exit 1")
    wait_for(lambda: [job["id"] for job in site.cluster.json("jobs")] == ["n:6000"], "one job")
    finish(site, launcher)
    wait_for(lambda: len(site.facts("n:6000", "exit")) == 2, "the workers' exits")
    launcher.run("cat traceback")
    launcher.exit(1)
    wait_for(lambda: site.has_fault("n:6000") and len(site.facts("n:6000", "exit")) == 3, "the launcher's end")
    assert len(site.cluster.json("jobs")) == 1


def test_programs_without_an_id_share_a_console(site):
    for count in 1, 2:
        program = site.shell("train.log")
        program.log("hello")
        ids = site.jobs(count)
    program.run("cat traceback")
    wait_for(lambda: site.has_fault(ids[0]), "the fault")


def test_console_of_two_jobs_is_a_gap_until_one_leaves(site):
    first, second = (site.shell("train.log", FD_JOB_ID=job) for job in "ab")
    for count, shell in enumerate([first, second], 1):
        shell.log("hello")
        site.jobs(count)
    wait_for(lambda: all("another job writes" in str(site.facts(job, "gap")) for job in "ab"), "the gaps")
    first.run("sed s/sample/other/ traceback")
    first.exit(1)
    wait_for(lambda: site.facts("a", "exit"), "the exit")
    second.run("cat traceback")
    wait_for(lambda: site.has_fault("b"), "the fault")
    assert "too long" not in str(site.facts("a", "fault")) and "other too long" not in str(site.facts("b", "fault"))


@pytest.fixture
def container_group():
    """A cgroup that is named as a container's."""
    try:
        group = new_cgroup(f"test-{os.urandom(32).hex()}.scope")
    except OSError:
        pytest.skip("needs root that may create cgroups")
    yield group
    wait_for(lambda: not (group / "cgroup.procs").read_text(), "the group to be empty")
    group.rmdir()


def test_pod_names_its_job_and_its_log_is_that_jobs_alone(container_group, site):
    log = site.folder / f"host/containers/llama-7b-worker-3_team-a_ascend-{container_group.stem[5:]}.log"
    append(log, "")
    site.shell("other.log").log("hello")
    site.jobs(1)
    pod = site.shell("pod.log")
    (container_group / "cgroup.procs").write_text(str(pod.pid))
    pod.log("hello")
    other, job = site.jobs(2)
    append(log, "".join(f"2026-01-01T00:00:00.000000000Z stderr F {line}\n" for line in TRACEBACK.splitlines()))
    wait_for(lambda: site.has_fault(job), "the pod's fault")
    assert not site.has_fault(other)
    assert (site.cluster.job(job)["name"], site.cluster.job(job)["owner"]) == ("llama-7b", "team-a")
