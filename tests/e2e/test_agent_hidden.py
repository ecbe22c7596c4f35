"""Ranks whose job, log root or console does not show in /proc/PID/environ."""
import os
import sys

import pytest

from tests.agent.node import CONTAINER, FAULT, append, needs_connector, needs_namespaces
from tests.agent.receiver import until

pytest_plugins = ["tests.agent.fixtures"]
NO_ROOT = {"ASCEND_PROCESS_LOG_PATH": None}


def written(node):
    return list(node.folder.glob("**/plog-*"))


@pytest.mark.parametrize("older", [False, True])
def test_forked_worker_with_a_title_has_its_parents_job_zone_and_root(node, older):
    if not older:
        node.start()
    node.program("fork(lambda: (set_title(), log('titled'), wait_for_file('go'), 0)[-1]); os.wait()", TZ="XYZ-3")
    if older:
        until(lambda: written(node))
        node.start()
    event = node.receiver.wait("error", "titled")
    assert (event.job, event.wall_us - event.time_us) == ("job-a", 3 * 3600 * 10**6)


@pytest.mark.parametrize("flags, variables, job", [
    ("--nproc-per-node 2 --rdzv_id=night --rdzv-backend c10d", {}, "night"),
    ("--master-addr 10.0.0.9 --master_port=6000", {}, "10.0.0.9:6000"),
    ("--rdzv-endpoint=head:7000", {}, "head:7000"),
    ("--standalone", {}, ""),
    ("--master-port 6000", {"PET_MASTER_ADDR": "master-0", "PET_MASTER_PORT": "23456"}, "master-0:6000"),
    ("", {"PET_RDZV_ID": "night", "PET_RDZV_BACKEND": "c10d"}, "night"),
    ("", {"PET_RDZV_ENDPOINT": "head:7000"}, "head:7000"),
])
def test_older_torchrun_worker_with_a_title_gets_its_id_from_the_launchers_flags(node, flags, variables, job):
    program = os.path.join(os.path.dirname(__file__), "../agent/program.py")
    code = "set_title(); log('titled'); wait_for_file('go')"
    append(node.folder / "torchrun", f'{sys.executable} {program} "{code}"\n')
    shell = node.rank(options={"cwd": node.folder}, FD_JOB_ID=None, RANK="1", **variables)
    shell.send(f"sh ./torchrun {flags} train.py")
    until(lambda: written(node))
    node.start()
    assert node.receiver.wait("error", "titled").job == job
    assert node.receiver.wait("start").start.world_rank == -1


def test_server_with_a_title_is_known_by_its_resource_tracker(node):
    shell = node.rank(options={"cwd": node.folder}, FD_JOB_ID=None)
    shell.run("export FD_JOB_ID=served")
    shell.send(f"""{sys.executable} {os.path.dirname(__file__)}/../agent/program.py "
from multiprocessing import resource_tracker
resource_tracker.ensure_running(); set_title(); log('titled'); wait_for_file('go')" """)
    until(lambda: written(node))
    node.start()
    assert node.receiver.wait("error", "titled").job == "served"


@pytest.mark.parametrize("root", ["logs", "logs/team/run-7/rank-0"])
@pytest.mark.parametrize("variables", [{}, {"FD_JOB_ID": None}, {"TORCHELASTIC_RUN_ID": "r", "RANK": "0"}])
def test_root_that_a_program_sets_is_found_and_kept_across_a_restart(node, root, variables):
    node.start()
    node.program(f"""
        os.environ['ASCEND_PROCESS_LOG_PATH'] = os.path.join(*{root.split('/')})
        log('first'); wait_for_file('go'); log('second')""", **NO_ROOT, **variables)
    first = node.receiver.wait("error", "first")
    node.stop()
    node.release()
    node.start()
    assert node.receiver.wait("error", "second").process == first.process
    assert first.file.startswith(str(node.folder / root))


def test_root_of_a_worker_that_ends_at_once_is_found_before_its_exit(node):
    node.start()
    needs_connector(node)
    node.program(f"time.sleep(0.3); os.environ['ASCEND_PROCESS_LOG_PATH'] = '{node.logs}' + '-own'; log('brief')",
                 prefix=["env", "TORCHELASTIC_RUN_ID=r", "RANK=0"], FD_JOB_ID="outside")
    node.program("time.sleep(0.3); os.environ['ASCEND_PROCESS_LOG_PATH'] += os.sep + 'own'; log('brief')")
    assert node.receiver.wait("exit", job="job-a").process == node.receiver.wait("error", "brief").process
    node.settle()
    assert len(node.errors()) == 1, "the other root is not under --plog-dir"


def test_root_that_overrides_a_given_one_is_found_at_the_exit(node):
    node.logs.mkdir()
    node.start()
    node.program("os.environ['ASCEND_PROCESS_LOG_PATH'] += os.sep + 'own'; log('moved'); wait_for_file('go')",
                 TORCHELASTIC_RUN_ID="r", RANK="0")
    until(lambda: written(node))
    node.settle()
    node.release()
    assert node.receiver.wait("error", "moved").job == "job-a"


def test_worker_that_ends_well_without_any_log_is_a_gap(node):
    worker = node.rank(TORCHELASTIC_RUN_ID="r", RANK="0")
    node.start()
    needs_connector(node)
    node.receiver.wait("start")
    worker.exit(0)
    assert f"no CANN log of process {worker.pid} (sh)" in node.receiver.wait("gap", job="job-a").gap.reason


def test_root_is_found_beside_more_folders_than_the_search_visits(node):
    for number in range(1500):
        (node.logs / f"sample-{number}" / "shard").mkdir(parents=True)
    node.start()
    node.program(f"os.environ['ASCEND_PROCESS_LOG_PATH'] = '{node.logs}'; log('crowded'); wait_for_file('go')",
                 **NO_ROOT)
    assert node.receiver.wait("error", "crowded").job == "job-a"


def test_root_below_the_depth_of_the_search_is_a_gap(node):
    node.start()
    needs_connector(node)
    worker = node.program("""
        os.environ['ASCEND_PROCESS_LOG_PATH'] = os.path.join(os.environ['ASCEND_PROCESS_LOG_PATH'], *'abcdefg')
        log('deep'); wait_for_file('go')""", TORCHELASTIC_RUN_ID="r", RANK="0")
    node.receiver.wait("start", job="job-a")
    node.release()
    worker.exit(0)
    assert f"no CANN log of process {worker.pid} " in node.receiver.wait("gap", job="job-a").gap.reason
    assert not node.errors()


@needs_namespaces
def test_process_that_uses_an_npu_without_a_log_is_a_gap(node):
    node.start()
    (node.folder / "libascendcl.so").write_text("stand-in")
    own_dev = ["sh", "-c", 'mount -t tmpfs none /dev && touch /dev/davinci0 && exec "$@"', "-"]
    node.program("""
        import mmap
        device, library = open('/dev/davinci0'), open('libascendcl.so', 'r+b')
        loaded = mmap.mmap(library.fileno(), 0)
        wait_for_file('go')""", prefix=CONTAINER + own_dev)
    start = node.receiver.wait("start", job="job-a")
    reason = node.receiver.wait("gap", job="job-a").gap.reason
    assert f"no CANN log of process {start.start.host_pid} (python3" in reason


def test_console_that_is_redirected_later_is_followed(node):
    with (node.folder / "raylet.out").open("w") as inherited:
        worker = node.rank(options={"stdout": inherited})
    worker.log("hello")
    node.start()
    start = node.receiver.wait("start")
    worker.run(f"exec >{node.folder}/worker-1.out; echo {FAULT}")
    fault = node.receiver.wait("fault", source="TrainLog")
    assert (fault.process, fault.file) == (start.process, f"{node.folder}/worker-1.out")
