"""Sources and loads that take root, a mount or time: the journal, container logs, shared storage, a flood of files."""
import os
import random
import subprocess
import time

import pytest

from tests.agent.mount import Mount
from tests.agent.node import FAULT, append, error_line
from tests.limits import new_cgroup

pytest_plugins = ["tests.agent.fixtures"]


def write_journal(folder, message, transport="kernel"):
    entry = (f"__REALTIME_TIMESTAMP={time.time_ns() // 1000}\n__MONOTONIC_TIMESTAMP={time.monotonic_ns() // 1000}\n"
             f"_BOOT_ID={'7' * 32}\n_TRANSPORT={transport}\nMESSAGE={message} {FAULT}\n\n")
    subprocess.run(["/lib/systemd/systemd-journal-remote", "--output", folder / "test.journal", "-"], input=entry,
                   text=True, check=True, capture_output=True)


def test_journal_gives_kernel_messages_once_and_no_history(node):
    write_journal(node.host, "history")
    node.start("--journal", node.host)
    write_journal(node.host, "imposter", transport="syslog")
    write_journal(node.host, "live")
    assert abs(node.receiver.wait("fault", "live", source="OS").time_us / 1e6 - time.time()) < 60
    node.stop()
    write_journal(node.host, "meanwhile")
    node.start("--journal", node.host)
    node.receiver.wait("fault", "meanwhile")
    assert len(node.receiver.find("fault")) == 2


def test_container_log_is_the_console_of_its_ranks(node):
    container = os.urandom(32).hex()
    log = node.host / "pods/train/0.log"
    append(log, "")
    (node.host / "containers").mkdir()
    (node.host / f"containers/train_default_main-{container}.log").symlink_to(log)
    group = new_cgroup(f"cri-containerd-{container}.scope")
    rank = node.rank(prefix=["sh", "-c", f'echo $$ >{group}/cgroup.procs && exec "$@"', "-"])
    try:
        rank.log("hello")
        node.start()
        node.receiver.wait("start")
        append(log, f"{time.strftime('%FT%T', time.gmtime())}.000000001Z stderr F {FAULT}\n")
        assert node.receiver.wait("fault", source="TrainLog").job == "job-a"
    finally:
        rank.exit()
        group.rmdir()


@pytest.fixture
def server(node):
    """Mounts the log folder through FUSE. What is written to the returned folder comes as from another node."""
    with Mount(node.folder / "server", node.logs, cache_s=0) as mount:
        (mount.server / "debug/plog").mkdir(parents=True)
        yield mount.server


def test_shared_storage_is_polled_when_it_sends_no_change_events(node, server):
    node.start()
    rank = node.rank()
    for text in "first", "second":
        append(server / "debug/plog" / rank.plog().name, error_line(rank.pid, text))
        node.receiver.wait("error", text)


def test_namesakes_on_other_nodes_are_not_taken_for_local_processes(node, server):
    rank, launcher = node.rank(), node.rank()
    node.start()
    rank.log("local")
    node.receiver.wait("error", "local")
    rank.log("local again")
    node.receiver.wait("error", "local again")
    for process in rank, launcher:
        append(server / "debug/plog" / process.plog(5).name, error_line(process.pid, "remote"))
    assert "its own log folder" in node.receiver.wait("gap").gap.reason
    node.settle()
    assert node.errors() == ["local", "local again"]


def test_every_line_arrives_once_however_often_the_agent_is_killed(node):
    chance = random.Random(7)
    rank = node.rank()
    for serial in range(60):
        node.start()
        rank.log(f"line {serial}", serial=serial // 2)
        time.sleep(chance.choice([0, 0.01, 0.03, 0.2, 0.25]) * (0.9 + chance.random() / 5))
        node.kill()
    rank.exit()
    node.start()
    node.receiver.wait("exit")
    assert sorted(node.errors()) == sorted(f"line {serial}" for serial in range(60))
    assert len(node.receiver.find("start")) == 1
    assert [event.gap.reason.split(";")[0] for event in node.receiver.find("gap")] == [
        "ranks ended while the agent was down"]


def test_replay_gives_up_on_an_aggregator_that_never_accepts(node):
    rank = node.rank()
    rank.log("hello")
    node.receiver.refusal = "the disk is full"
    done = node.run("--replay", node.logs, "--job", "past")
    assert done.returncode == 1 and "the disk is full" in done.stderr
