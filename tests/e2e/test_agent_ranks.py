"""Which processes the agent follows, under which job, and how they end."""
import calendar
import ctypes
import os
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest

from tests.agent.node import CONTAINER, append, error_line, needs_connector, needs_namespaces
from tests.agent.receiver import until

pytest_plugins = ["tests.agent.fixtures"]
PIDFD_GETFD = 438


def gaps_saying(node, text):
    return [event for event in node.receiver.find("gap") if text in event.gap.reason]


def test_job_ids_come_from_each_launcher(node):
    launchers = {
        "chosen": dict(FD_JOB_ID="chosen", MINDX_TASK_ID="other"),
        "3f2a-uid": dict(MINDX_TASK_ID="3f2a-uid", MASTER_ADDR="10.9.0.1", MASTER_PORT="2222"),
        "8841": dict(SLURM_JOB_ID="8841", TORCHELASTIC_RUN_ID="other"),
        "ma-job-55": dict(MA_VJ_NAME="ma-job-55"),
        "run-9": dict(TORCHELASTIC_RUN_ID="run-9"),
        "10.9.0.1:29500": dict(TORCHELASTIC_RUN_ID="none", MASTER_ADDR="10.9.0.1", MASTER_PORT="29500"),
        "node-7:29500": dict(TORCHELASTIC_RUN_ID="none", MASTER_ADDR="127.0.0.1", MASTER_PORT="29500"),
        "": {},
    }
    ranks = {job: node.rank(**{"FD_JOB_ID": None, **variables}) for job, variables in launchers.items()}
    for rank in ranks.values():
        rank.log("hello")
    node.start()
    assert {node.receiver.wait("error", pid=rank.pid).job: rank for rank in ranks.values()} == ranks


def test_start_comes_first_and_holds_only_listed_variables(node):
    rank = node.rank(HCCL_BUFFSIZE="64", HF_TOKEN="secret", TZ="UTC", TORCHELASTIC_RUN_ID="r", RANK="11")
    rank.log("hello")
    node.start()
    node.receiver.wait("error")
    first = next(event for event in node.receiver.events if event.process)
    assert {variable.name: variable.value for variable in first.start.environment} == {
        "FD_JOB_ID": "job-a", "HCCL_BUFFSIZE": "64", "TORCHELASTIC_RUN_ID": "r", "RANK": "11"}
    assert (first.start.world_rank, first.start.host_pid, first.start.log_root) == (11, rank.pid, str(node.logs))


def test_roots_follow_the_rules_and_the_filter(node):
    node.logs.mkdir()
    by_work_path = node.rank(node.logs / "w/log", ASCEND_PROCESS_LOG_PATH=None, ASCEND_WORK_PATH=str(node.logs / "w"))
    relative = node.rank(node.logs / "r", options={"cwd": node.logs}, ASCEND_PROCESS_LOG_PATH="./r")
    outside = node.rank(node.folder / "logs-of-another")
    for rank in outside, by_work_path, relative:
        rank.log("hello")
    node.start()
    node.settle()
    assert {event.pid for event in node.receiver.find("error")} == {by_work_path.pid, relative.pid}


def test_times_are_corrected_by_the_zone_of_the_process(node):
    zones = {"Asia/Shanghai": 8, ":America/Bogota": -5, "XYZ-3": 3, "No/Such_Zone": 0}
    ranks = {zone: node.rank(TZ=zone) for zone in zones}
    for rank in ranks.values():
        append(rank.plog(), error_line(rank.pid, "hello", "2026-03-01-12:00:00"))
    node.start()
    noon = calendar.timegm((2026, 3, 1, 12, 0, 0))
    assert {zone: (noon - node.receiver.wait("error", pid=rank.pid).time_us // 10**6) / 3600
            for zone, rank in ranks.items()} == zones


def test_exit_follows_the_last_line_and_gives_the_status(node):
    failing, killed = node.rank(), node.rank()
    node.start()
    needs_connector(node)
    append(failing.plog(), error_line(failing.pid, "last words").rstrip())
    killed.log("hello")
    failing.exit(3)
    killed.process.kill()
    ended = node.receiver.wait("exit", pid=failing.pid)
    assert (ended.exit.status, ended.exit.signal) == (3, 0)
    assert node.receiver.events.index(node.receiver.wait("error", "last words")) < node.receiver.events.index(ended)
    ended = node.receiver.wait("exit", pid=killed.pid)
    assert (ended.exit.status, ended.exit.signal) == (-1, signal.SIGKILL)


def test_forked_child_is_its_own_process_without_a_rank(node):
    parent = node.rank(TORCHELASTIC_RUN_ID="r", RANK="2")
    parent.log("parent")
    node.start()
    needs_connector(node)
    own_file = f"{parent.plog().parent}/plog-${{pid}}_1.log"
    parent.run(f"(read pid rest </proc/self/stat; echo '{error_line(0, 'child')}' >{own_file})")
    child = node.receiver.wait("error", "child")
    assert child.job == "job-a" and child.pid != parent.pid
    assert node.receiver.wait("start", pid=child.pid).start.world_rank == -1
    assert node.receiver.wait("exit", pid=child.pid).exit.status == 0


def test_ranks_that_end_while_the_agent_is_starved_are_read_or_stated(node):
    launcher = node.rank()
    launcher.plog().parent.mkdir(parents=True)
    node.start()
    needs_connector(node)
    node.settle()
    own_file = f"{launcher.plog().parent}/plog-${{pid}}_1.log"
    with node.starved():
        launcher.run(f"( (read pid rest </proc/self/stat; echo '{error_line(0, 'brief')}' >{own_file}; exit 3); true)")
        stranger = node.rank(node.logs / "elsewhere")
        stranger.run("sleep 3.5")
        stranger.exit()
    assert node.receiver.wait("exit", pid=node.receiver.wait("error", "brief", job="job-a").pid).exit.status == 3
    until(lambda: gaps_saying(node, "too little CPU time"))


def test_errors_of_a_process_that_was_never_seen_are_a_gap(node):
    rank = node.rank()
    rank.log("hello")
    node.start()
    node.receiver.wait("error")
    unseen = node.logs / "debug/plog/plog-4194300_1.log"
    append(unseen, error_line(4194300, "over in a moment"))
    assert until(lambda: gaps_saying(node, "did not see the process"))[0].file == str(unseen)


def set_connector_buffer(pid, size):
    """Through a copy of the agent's socket, so that an overflow needs no flood that others would feel."""
    pidfd = os.pidfd_open(pid)
    for link in Path(f"/proc/{pid}/fd").iterdir():
        if link.is_socket():
            with socket.socket(fileno=ctypes.CDLL(None).syscall(PIDFD_GETFD, pidfd, int(link.name), 0)) as copy:
                if copy.family == socket.AF_NETLINK:
                    copy.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, size)
    os.close(pidfd)


def test_agent_recovers_from_an_overflow_of_the_connector(node):
    ending = node.rank()
    ending.log("hello")
    node.start()
    needs_connector(node)
    node.receiver.wait("start", pid=ending.pid)
    with node.starved():
        set_connector_buffer(node.agent.pid, 1)
        ending.run("for each in $(seq 20); do /bin/true; done")
        ending.exit(3)
        starting = node.rank()
        starting.log("started in the flood")
        set_connector_buffer(node.agent.pid, 1 << 22)
    assert node.receiver.wait("exit", pid=ending.pid).exit.status == -1
    node.receiver.wait("error", "started in the flood")
    until(lambda: gaps_saying(node, "dropped news"))
    starting.exit(5)
    assert node.receiver.wait("exit", pid=starting.pid).exit.status == 5


def test_rank_that_prints_its_log_is_found_without_a_file(node):
    rank = node.rank(ASCEND_LOG_PRINT_TO_STDOUT="1", TORCHELASTIC_RUN_ID="r", RANK="2")
    node.start()
    assert node.receiver.wait("start", pid=rank.pid).start.logs_to_stdout


def test_history_and_files_of_other_nodes_are_left_alone(node):
    rank = node.rank()
    rank.log("an earlier process with this pid")
    os.utime(rank.plog(), (time.time() - 60,) * 2)
    append(node.logs / "debug/plog/plog-4194300_1.log", error_line(4194300, "dead"))
    node.start()
    append(node.logs / f"debug/plog/plog-{os.getpid()}_1.log", error_line(1, "another node's, with a local pid"))
    rank.log("live", serial=1)
    node.settle()
    assert node.errors() == ["live"]


@needs_namespaces
def test_containers_with_the_same_pid_and_path_are_told_apart(node):
    node.logs.mkdir()
    node.start()
    ranks = {job: node.rank(prefix=CONTAINER, FD_JOB_ID=job) for job in ("left", "right")}
    for job, rank in ranks.items():
        rank.run(f"mount -t tmpfs none {node.logs}")
        rank.log_inside(job)
    node.receiver.wait("error", "left")
    ranks["left"].log_inside("dying words")
    ranks["left"].exit(1)
    assert node.receiver.wait("error", "right", pid=1).job == "right"
    assert node.receiver.wait("error", "dying words").process == node.receiver.wait("exit", job="left").process
    assert node.receiver.wait("start", job="left").process != node.receiver.wait("start", job="right").process


@needs_namespaces
def test_home_and_zone_are_the_containers_own(node):
    etc = node.folder / "etc"
    append(etc / "passwd", f"daemon:x:1:1::/:/bin/sh\nroot:x:0:0::{node.logs}:/bin/sh\n")
    shutil.copy("/usr/share/zoneinfo/Asia/Tokyo", etc / "localtime")
    own_etc = ["sh", "-c", f'mount --bind {etc} /etc && exec "$@"', "-"]
    rank = node.rank(node.logs / "ascend/log", prefix=CONTAINER + own_etc, ASCEND_PROCESS_LOG_PATH=None, HOME="/")
    rank.log("hello")
    node.start()
    event = node.receiver.wait("error")
    assert event.wall_us - event.time_us == 9 * 3600 * 10**6


@needs_namespaces
def test_container_that_ended_while_the_agent_was_down_is_read_through_its_volume(node):
    volume, inside = node.logs / "pod a", node.folder / "inside"
    volume.mkdir(parents=True)
    inside.mkdir()
    rank = node.rank(inside, prefix=CONTAINER)
    rank.run(f"mount --bind '{volume}' {inside}")
    rank.log_inside("before")
    node.start()
    started = node.receiver.wait("error", "before")
    node.stop()
    rank.log_inside("meanwhile")
    rank.exit(1)
    node.start()
    assert node.receiver.wait("exit").process == started.process
    assert node.errors() == ["before", "meanwhile"]


@needs_namespaces
def test_polling_stands_in_for_the_connector_and_for_inotify(node):
    no_inotify = ["sh", "-c", 'echo 0 >/proc/sys/user/max_inotify_watches && exec "$@"', "-"]
    node.start(prefix=["unshare", "--user", "--map-root-user", *no_inotify])
    node.says("process connector")
    rank = node.rank(prefix=["nsenter", "--user", "--target", str(node.agent.pid)])
    for text, serial in ("first", 0), ("second", 0), ("third", 1):
        rank.log(text, serial=serial)
        node.receiver.wait("error", text)
    rank.process.send_signal(signal.SIGKILL)
    assert node.receiver.wait("exit").exit.signal == signal.SIGKILL


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root to play another user")
def test_links_fifos_and_files_of_other_users_leak_nothing(node):
    rank = node.rank(options={"user": 65534, "cwd": "/"})
    secret, elsewhere = node.folder / "secret", node.folder / "elsewhere"
    append(secret, error_line(rank.pid, "secret"))
    append(elsewhere / rank.plog().name, error_line(rank.pid, "out of the root"))
    rank.log("own")
    rank.plog(1).symlink_to(secret)
    os.link(secret, rank.plog(2))
    os.mkfifo(rank.plog(3))
    (node.logs / "plog").symlink_to(elsewhere)
    for path in rank.plog(), rank.plog(1), rank.plog(3), elsewhere / rank.plog().name:
        os.lchown(path, 65534, 65534)
    node.start()
    until(node.errors)
    subprocess.run(["ln", "-sf", secret, rank.plog()], check=True)
    node.settle()
    assert node.errors() == ["own"]


def test_a_log_that_is_seen_before_the_news_of_an_exec_goes_to_the_new_programs_job(node):
    node.start()
    rank = node.rank(FD_JOB_ID=None)
    rank.plog().parent.mkdir(parents=True)
    node.settle()
    with node.starved():
        rank.log("the first line")
        rank.send("exec env FD_JOB_ID=after sh -c 'echo END >&2; exec sh'")
        assert rank.process.stderr.readline() == "END\n"
    assert node.receiver.wait("error", "the first line").job == "after"
