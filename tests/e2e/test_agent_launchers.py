"""Ranks that a launcher started: found before they log, with their launcher's console and their job's name."""
import os
import pwd
import time

import pytest

from tests.agent.node import FAULT, error_line, needs_connector

pytest_plugins = ["tests.agent.fixtures"]
TORCHRUN = "TORCHELASTIC_RUN_ID=r RANK=5"


@pytest.mark.parametrize("variables", [TORCHRUN, "CROSS_RANK=1 LOCAL_SIZE=4 RANK=5",
                                       "MS_ROLE=MS_WORKER MS_NODE_ID=5 RANK_ID=5"])
def test_worker_that_dies_before_it_logs_is_a_rank(node, variables):
    launcher = node.rank()
    node.start()
    needs_connector(node)
    console = node.folder / "worker.log"
    launcher.run(f"{variables} sh -c 'sleep 0.3; echo {FAULT}; exit 1' >{console}")
    ended = node.receiver.wait("exit")
    start, = node.receiver.find("start")
    assert (start.job, start.start.world_rank, ended.process, ended.exit.status) == ("job-a", 5, start.process, 1)
    assert node.receiver.find("fault", FAULT, process=start.process, file=str(console))


def test_only_workers_under_the_filter_are_ranks_without_a_log(node):
    node.start()
    node.rank(RANK="1", WORLD_SIZE="2", MASTER_ADDR="10.0.0.1", MASTER_PORT="1")
    node.rank(MS_ROLE="MS_SCHED", MS_NODE_ID="0", RANK_ID="0")
    node.rank(node.folder / "elsewhere", TORCHELASTIC_RUN_ID="r", RANK="1")
    worker = node.rank(TORCHELASTIC_RUN_ID="r", RANK="0")
    worker.run("(sleep 0.7; true) & RANK=7 sleep 0.7; wait")
    node.settle()
    assert [start.pid for start in node.receiver.find("start", job="job-a")] == [worker.pid]


def test_launchers_console_is_the_jobs_until_the_launcher_is_gone(node):
    with (node.folder / "launcher.log").open("w") as console:
        launcher = node.rank(options={"stdout": console})
    node.start()
    launcher.send(f"{TORCHRUN} sh -c 'read line' >{node.folder}/worker.log")
    node.receiver.wait("start")
    launcher.send("")
    node.receiver.wait("exit")
    launcher.run("sleep 2")
    launcher.send(f"printf '{FAULT}'; exit 1")
    fault = node.receiver.wait("fault", FAULT)
    assert (fault.job, fault.process, fault.file) == ("job-a", "", console.name)


def test_wrapper_may_move_its_logs_and_console_before_it_calls_exec(node):
    worker = node.rank(TORCHELASTIC_RUN_ID="r", RANK="0")
    node.start()
    start = node.receiver.wait("start")
    worker.root = node.logs / "moved"
    worker.send(f"ASCEND_PROCESS_LOG_PATH={worker.root} TZ=XYZ-3 "
                f"exec sh -c 'echo {FAULT}; exec cat' >{node.folder}/own")
    assert node.receiver.wait("fault", source="TrainLog").process == start.process
    worker.log("hello")
    error = node.receiver.wait("error", process=start.process, file=str(worker.plog()))
    assert error.wall_us - error.time_us == 3 * 3600 * 10**6


def test_program_that_a_workers_script_runs_has_the_rank_too(node):
    script = node.rank(TORCHELASTIC_RUN_ID="r", RANK="3")
    node.start()
    script.plog().parent.mkdir(parents=True)
    line = error_line("$$", "hello").rstrip()
    script.send(f"sh -c 'echo \"{line}\" >{script.plog().parent}/plog-$$_1.log; read line'")
    assert node.receiver.wait("start", pid=node.receiver.wait("error").pid).start.world_rank == 3


def test_next_job_that_appends_to_a_console_gets_only_its_own_lines(node):
    node.start()
    for job in "first", "second":
        with (node.folder / "train.log").open("a") as console:
            worker = node.rank(options={"stdout": console}, FD_JOB_ID=job, TORCHELASTIC_RUN_ID="r", RANK="0")
        node.receiver.wait("start", job=job)
        worker.run(f"echo {time.strftime('%T')} {job} {FAULT}")
        worker.exit(1)
    node.receiver.wait("exit", job="second")
    assert [(fault.job, fault.text.split()[1]) for fault in node.receiver.find("fault")] == [
        ("first", "first"), ("second", "second")]


def test_jobs_have_their_schedulers_name_and_their_user(node):
    names = {
        "chosen": dict(FD_JOB_NAME="chosen", SLURM_JOB_NAME="other"),
        "pretrain 7b": dict(SLURM_JOB_NAME="pretrain 7b"),
        "ma-job-55": dict(MA_VJ_NAME="ma-job-55"),
        "mindie-chat": dict(MINDX_TASK_ID="mindie-chat", APP_TYPE="mindie-ms-server"),
        "ray-02000000": dict(RAY_JOB_ID="02000000"),
        "": dict(MINDX_TASK_ID="3f2a-uid"),
    }
    ranks = {name: node.rank(**variables) for name, variables in names.items()}
    for rank in ranks.values():
        rank.log("hello")
    node.start()
    for name, rank in ranks.items():
        start = node.receiver.wait("start", pid=rank.pid).start
        assert (start.job_name, start.owner) == (name, pwd.getpwuid(os.getuid()).pw_name)
