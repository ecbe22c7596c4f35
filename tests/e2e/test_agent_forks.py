"""Forked workers that write into their parent's plog, as they do before CANN 9.0."""
import sqlite3

import pytest

from tests.agent.node import CONTAINER, append, error_line, needs_connector, needs_namespaces
from tests.agent.receiver import until

pytest_plugins = ["tests.agent.fixtures"]

WORKERS = """
    parent = os.getpid()
    def work(number):
        log(f'hello from {number}', parent)
        wait_for_file('go')
        log(f'last words of {number}', parent)
        return number
    log('parent')
    wait_for_file('fork')
    children = [fork(lambda: work(number)) for number in (1, 2)]
    wait_for_file('parent-ends')
"""


def assert_each_worker_has_its_own_story(node):
    events = node.receiver.events
    for number in 1, 2:
        hello, last = (node.receiver.wait("error", f"{text} {number}") for text in ("hello from", "last words of"))
        start, = node.receiver.find("start", process=hello.process)
        ended = node.receiver.wait("exit", process=hello.process)
        assert (last.process, last.job, start.pid) == (hello.process, "job-a", hello.pid)
        assert events.index(start) < events.index(hello) and events.index(last) < events.index(ended)
    assert len({event.process for event in node.receiver.find("error")}) == 3


@pytest.mark.parametrize("prefix", [(), pytest.param(CONTAINER, marks=needs_namespaces)])
@pytest.mark.parametrize("parent_ends", [False, True])
def test_each_fork_is_a_rank(node, prefix, parent_ends):
    node.start()
    needs_connector(node)
    node.program(WORKERS, prefix)
    node.receiver.wait("error", "parent")
    node.release("fork")
    until(lambda: len(node.errors()) == 3)
    if parent_ends:
        node.release("parent-ends")
        node.receiver.wait("exit", process=node.receiver.wait("error", "parent").process)
    node.release()
    assert_each_worker_has_its_own_story(node)
    assert {event.exit.status for event in node.receiver.find("exit")} >= {1, 2}
    node.release("parent-ends")


@pytest.mark.parametrize("workers_end_meanwhile", [False, True])
def test_forks_outlast_their_parent_and_the_agent(node, workers_end_meanwhile):
    node.program(WORKERS)
    node.release("fork")
    node.start()
    until(lambda: len(node.errors()) == 3)
    node.release("parent-ends")
    parent = node.receiver.wait("error", "parent")
    node.receiver.wait("exit", process=parent.process)
    node.stop()
    if workers_end_meanwhile:
        node.release()
        until(lambda: next(node.logs.glob("debug/plog/*")).read_text().count("last words") == 2)
    node.start()
    node.release()
    assert_each_worker_has_its_own_story(node)
    assert len(node.receiver.find("exit", process=parent.process)) == 1


def test_file_that_a_fork_begins_long_after_its_parents_exit_is_read(node):
    node.start()
    needs_connector(node)
    node.program("""
        parent = os.getpid()
        fork(lambda: (wait_for_file('go'), log('orphan', parent), 0)[-1])
        time.sleep(0.3)""").run("sleep 4")
    node.release()
    assert node.receiver.wait("exit", process=node.receiver.wait("error", "orphan").process).job == "job-a"


def test_line_cannot_claim_a_process_that_is_no_fork_of_the_files_owner(node):
    owner, other = node.rank(), node.rank(FD_JOB_ID="other")
    other.log("own")
    append(owner.plog(), error_line(other.pid, "claim"))
    node.start()
    claim = node.receiver.wait("error", "claim")
    assert claim.job == "job-a"
    assert claim.process not in {node.receiver.wait("start", pid=rank.pid).process for rank in (owner, other)}


def test_rank_in_a_spool_of_the_first_release_is_resumed(node):
    rank = node.rank()
    rank.log("before")
    node.start()
    before = node.receiver.wait("error", "before")
    node.stop()
    spool = sqlite3.connect(node.state / "spool.db")
    assert spool.execute("DELETE FROM bookmarks WHERE key LIKE 'ties/%'").rowcount == 1
    # It had five places, each with a shown and a host path.
    key, record = spool.execute("SELECT * FROM bookmarks WHERE key LIKE 'rank/%'").fetchone()
    assert record.count(", b'', b'']") == 2
    spool.execute("UPDATE bookmarks SET value = ? WHERE key = ?", (record.replace(", b'', b'']", "]"), key))
    spool.commit()
    spool.close()
    rank.log("after")
    node.start()
    assert node.receiver.wait("error", "after").process == before.process
    assert (node.errors(), len(node.receiver.find("start"))) == (["before", "after"], 1)


def test_device_log_goes_to_the_fork_that_named_the_device_even_after_a_restart(node):
    parent = node.program("""
        parent = os.getpid()
        def work(device):
            log(f'hcclCommInitInfo:commId[world], rank[{device}], totalRanks[2], serverId[10.0.0.1], deviceType[2],'
                f'logicDevId[{device}], identifier[world]', parent, level='INFO', module='HCCL')
            wait_for_file('go')
        for device in 0, 1:
            fork(lambda: work(device))
        wait_for_file('go')""")
    node.start()
    until(lambda: len(node.receiver.find("identity")) == 2)
    workers = {event.identity.logical_device: event.process for event in node.receiver.find("identity")}
    node.stop()
    name = next(parent.root.glob("debug/plog/*")).name.replace("plog", "device")
    append(parent.root / "debug/device-1" / name, error_line(4711, "on the device"))
    node.start()
    assert node.receiver.wait("error", "on the device").process == workers[1] != workers[0]
