"""How the agent follows files: plog as CANN writes it, consoles, and the node's own logs."""
import json
import os
import signal
import subprocess
import time

import pytest

from tests.agent.node import FAULT, append, error_line, write_catalog
from tests.agent.receiver import until

pytest_plugins = ["tests.agent.fixtures"]


def test_plog_is_followed_through_all_that_happens_to_it(node):
    rank = node.rank()
    node.start()
    rank.log("late folder")
    half = error_line(rank.pid, "cut in two")
    append(rank.plog(), half[:-6])
    node.receiver.wait("error", "late folder")
    append(rank.plog(), half[-6:])
    rank.plog().chmod(0o440)
    node.receiver.wait("error", "cut in two")
    rank.log("new name", serial=1)
    rank.plog().unlink()
    node.receiver.wait("error", "new name")
    rank.plog(1).write_text(error_line(rank.pid, "truncated and grown past the old end"))
    node.receiver.wait("error", "truncated")
    rank.log("device side", folder="debug/device-3")
    assert node.receiver.wait("error", "device side").source == "CANN_Device"
    assert node.errors() == ["late folder", "cut in two", "new name", "truncated and grown past the old end",
                             "device side"]


def test_restart_resumes_at_the_line_and_reports_what_vanished(node):
    rank = node.rank()
    rank.log("doomed", folder="debug/device-0")
    half = error_line(rank.pid, "across the restart")
    append(rank.plog(), error_line(rank.pid, "once") + half[:50])
    node.start()
    node.receiver.wait("error", "once")
    node.receiver.wait("error", "doomed")
    node.kill()
    append(rank.plog(), half[50:])
    rank.plog(folder="debug/device-0").unlink()
    node.start()
    assert "vanished" in node.receiver.wait("gap", job="job-a").gap.reason
    node.receiver.wait("error", "across")
    assert sorted(node.errors()) == ["across the restart", "doomed", "once"]
    assert len(node.receiver.find("start")) == 1


def test_long_file_does_not_hold_up_a_short_one(node):
    noisy, quiet = node.rank(), node.rank()
    append(noisy.plog(), error_line(noisy.pid, "again") * 100_000 + error_line(noisy.pid, FAULT))
    quiet.log(FAULT)
    node.start()
    node.receiver.wait("fault", FAULT, pid=noisy.pid)
    assert [fault.pid for fault in node.receiver.find("fault", FAULT)] == [quiet.pid, noisy.pid]


def test_shared_console_is_read_once_and_without_what_earlier_jobs_wrote(node):
    console = node.folder / "train.log"
    console.write_text(f"earlier: {FAULT}\n")
    os.utime(console, (time.time() - 600,) * 2)
    with console.open("a") as file:
        ranks = [node.rank(options={"stdout": file}) for _ in range(2)]
    for rank in ranks:
        rank.log("hello")
    node.start()
    for rank in ranks:
        node.receiver.wait("start", pid=rank.pid)
    ranks[0].run(f"echo now: {FAULT}")
    for rank in ranks:
        rank.exit()
    for rank in ranks:
        node.receiver.wait("exit", pid=rank.pid)
    fault, = node.receiver.find("fault", source="TrainLog")
    assert (fault.job, fault.process, fault.count) == ("job-a", "", 1) and "earlier" not in fault.text
    assert abs(fault.time_us / 1e6 - time.time()) < 60


def test_own_console_and_mindie_log_belong_to_the_process(node):
    with (node.folder / "rank-0.log").open("w") as file:
        rank = node.rank(options={"stdout": file}, MINDIE_LOG_PATH=str(node.folder / "mindie"))
    rank.run(f"echo {FAULT}")
    append(node.folder / f"mindie/debug/mindie-server_{rank.pid}_202601010000.log",
           f"[2026-01-01 10:00:00.100+08:00] [{rank.pid}] [9] [server] [ERROR] [a.cpp:1] : {FAULT}\n")
    node.start()
    process = node.receiver.wait("start").process
    assert [node.receiver.wait("fault", source=source).process for source in ("TrainLog", "MindIE")] == [process] * 2


@pytest.mark.parametrize("pipeline", ["tee train.log", "tee -a train.log", "cat | tee train.log | cat",
                                      "cat >train.log"])
def test_console_is_found_behind_a_pipe(node, pipeline):
    console = node.folder / "train.log"
    console.write_text(f"earlier: {FAULT}\n")
    os.utime(console, (time.time() - 600,) * 2)
    node.start()
    with subprocess.Popen(pipeline, shell=True, cwd=node.folder, stdin=subprocess.PIPE,
                          stdout=subprocess.DEVNULL) as reader:
        ranks = [node.rank(options={"stdout": reader.stdin}) for _ in range(2)]
        try:
            for rank in ranks:
                rank.log("hello")
                node.receiver.wait("start", pid=rank.pid)
            until(lambda: ranks[0].run(f"echo now: {FAULT}") or node.receiver.find("fault", source="TrainLog"))
        finally:
            for rank in ranks:
                rank.exit()
    faults = node.receiver.find("fault", source="TrainLog")
    assert {(fault.job, fault.process, fault.file) for fault in faults} == {("job-a", "", str(console))}
    assert not node.receiver.find("fault", "earlier")


def test_mindio_and_amct_logs_of_the_job_are_read_once(node):
    def amct_line(text):
        return f"{time.strftime('%F %T')},000 - ERROR - [AMCT]:{text} {FAULT}\n"
    amct, mindio = node.folder / "amct_log/amct_pytorch.log", node.folder / "out/ttp_log/ttp_log.log"
    append(amct, amct_line("earlier"))
    os.utime(amct, (time.time() - 600,) * 2)
    mindio.parent.mkdir(parents=True)
    with (node.folder / "out/train.log").open("w") as console:
        ranks = [node.rank(options={"cwd": node.folder, "stdout": console}) for _ in range(2)]
    for rank in ranks:
        rank.log("hello")
    append(mindio, f"[{time.strftime('%F %T')},095][10][ERROR][ttp_mindx_api:56] {FAULT}\n")
    node.start()
    assert node.receiver.wait("fault", source="MindIO").job == "job-a"
    mindio.rename(f"{mindio}.1")
    append(amct, amct_line("now"))
    for rank in ranks:
        rank.exit()
        node.receiver.wait("exit", pid=rank.pid)
    assert [len(node.receiver.find("fault", source=source)) for source in ("MindIO", "CANN_Amct")] == [1, 1]
    assert node.receiver.find("fault", "now", job="job-a") and not node.receiver.find("fault", "earlier")


def test_crash_dump_is_read_after_the_reboot_unless_it_predates_the_agent(node):
    def dump(folder, text):
        append(node.folder / f"crash/127.0.0.1-{folder}/vmcore-dmesg.txt", f"[  293.039556] {text} {FAULT}\n")
    dump("2026-01-01-10:00:00", "history")
    node.start()
    node.settle()
    node.kill()
    dump("2026-01-02-10:00:00", "panic")
    for _ in range(2):
        node.start()
        node.settle()
        node.stop()
    assert [fault.text.split()[2] for fault in node.receiver.find("fault", source="OS-vmcore-dmesg")] == ["panic"]


def kernel_line(text):
    return f"{time.strftime('%b %e %T')} node-7 kernel: {text} {FAULT}\n"


def test_messages_are_followed_through_rotation_even_while_the_agent_is_down(node):
    messages = node.host / "messages"
    append(messages, kernel_line("history"))
    node.start()
    append(messages, kernel_line("live"))
    node.receiver.wait("fault", "live", source="OS")
    messages.rename(node.host / "messages-1")
    append(node.host / "messages-1", kernel_line("straggler"))
    append(messages, kernel_line("rotated"))
    node.receiver.wait("fault", "rotated")
    node.stop()
    append(messages, kernel_line("unseen"))
    messages.rename(node.host / "messages-2")
    append(messages, kernel_line("newest"))
    node.start()
    assert node.receiver.find("fault", "live", count=2), "the straggler counts as a repeat"
    for text in "unseen", "newest":
        node.receiver.wait("fault", text)
    assert not node.receiver.find("fault", "history")


def test_component_and_device_logs_that_appear_later_are_read_whole(node):
    node.start("--device-log-dir", node.folder / "export")
    append(node.host / "mindx-dl/noded/noded.log",
           f"[WARN]     {time.strftime('%Y/%m/%d %T')}.000001 17  a.go:1  {FAULT}\n")
    append(node.folder / "export/first/slog/dev-os-4/debug/device-5/device-5_1.log",
           f"[EVENT] IMP(-2,IMP): {time.strftime('%F-%T')}.000.000 70 [IMP] {FAULT}\n")
    append(node.folder / "export/first/hisi_logs/device-2/20260101100000-000000001/log/kernel.log", f"{FAULT}\n")
    assert node.receiver.wait("fault", source="NPU_History").device == 2
    assert node.receiver.wait("fault", source="NodeDLog").job == ""
    assert node.receiver.wait("fault", source="NPU_Device").device == 5


def test_reload_takes_a_good_catalogue_and_refuses_a_bad_one(node):
    rank = node.rank()
    rank.log("hello")
    node.start()
    write_catalog(node.catalog, "a new keyword")
    node.agent.send_signal(signal.SIGHUP)
    node.says("reloaded the catalogue")
    node.catalog.write_text("{")
    node.agent.send_signal(signal.SIGHUP)
    node.says("the old catalogue stays in force")
    rank.log("a new keyword")
    assert node.receiver.wait("fault", "a new keyword").fault.code == "TEST_01"


def test_reload_takes_up_entities_the_blacklist_and_the_configuration(node, fdctl):
    def saved(document):
        (node.folder / "given.json").write_text(json.dumps(document))
        return node.folder / "given.json"
    with (node.folder / "train.log").open("w") as console:
        rank = node.rank(options={"stdout": console})
    rank.log("hello")
    node.start()
    node.receiver.wait("error", "hello")
    fdctl("entity", "-u", saved({"MINE": {
        "attribute.class": "Software", "attribute.component": "Feeder", "attribute.module": "Queue",
        "attribute.cause_en": "Jam", "attribute.description_en": "It jammed.", "attribute.suggestion_en": ["Free it."],
        "source_file": "TrainLog", "regex.in": ["the feeder jammed"]}}))
    fdctl("blacklist", "-a", "known noise")
    fdctl("config", "-u", saved({"custom_parse_file": [
        {"file_path_glob": "train.log", "log_time_format": "%d.%m.%Y %H:%M:%S", "source_file": ["TrainLog"]}]}))
    node.agent.send_signal(signal.SIGHUP)
    node.says("reloaded the catalogue")
    rank.log(f"known noise: {FAULT}")
    rank.run("echo 02.01.2026 10:00:00 the feeder jammed")
    fault = node.receiver.wait("fault", "jammed")
    assert (fault.fault.code, time.gmtime(fault.wall_us // 10**6)[:4]) == ("MINE", (2026, 1, 2, 10))
    node.settle()
    assert not node.receiver.find("fault", "known noise")
