"""Logs as people send them give the verdict of the clean folder."""
import gzip
import io
import json
import os
import shutil
import subprocess
import tarfile
import zipfile

import pytest

from tests.sim.live import simulate

TRACEBACK = 'Traceback (most recent call last):\n  File "train.py", line 9, in <module>\nValueError: no such split\n'


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def files_of(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def tar(folder, target, top="logs", compression="gz"):
    target.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(target, "w:" + compression) as archive:
        for file in reversed(files_of(folder)):
            archive.add(file, f"{top}/{file.relative_to(folder)}")
    return target


def zip_up(folder, target, top="logs", separator="/"):
    target.parent.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(target, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in files_of(folder):
            archive.writestr(f"{top}/{file.relative_to(folder)}".replace("/", separator), file.read_bytes())
    return target


def essence(verdict):
    return verdict["state"], verdict["summary"], verdict["nodes"], verdict["gaps"], [
        (finding["devices"], finding["action"]) for finding in verdict["findings"]]


@pytest.fixture
def verdict(fdctl):
    return lambda path, *flags: json.loads(fdctl("diag", "-i", path, "--json", *flags).stdout)["Verdict"]


@pytest.fixture
def healthy(tmp_path):
    return simulate(tmp_path / "logs", "clean-end", "--servers", "2")


def archive_a_server(logs, sent):
    for server in logs.iterdir():
        tar(server, sent / f"{server.name}.tgz", top=".")
    return sent


def numbered_archives(logs, sent):
    for number, server in enumerate(sorted(logs.iterdir())):
        zip_up(server, sent / f"part{number}.zip", top=server.name)
    return sent


def each_file_gzipped(logs, sent):
    for file in files_of(logs):
        write(sent / f"{file.relative_to(logs)}.gz", gzip.compress(file.read_bytes()))
    return sent


def wrapped(logs, sent):
    shutil.copytree(logs, sent / "var/ticket 7/日志/all")
    return sent


def with_copied_server(logs, sent):
    shutil.copytree(logs, sent)
    shutil.copytree(logs / "worker-1", sent / "copy of worker-1")
    return sent


def beside_its_archive(logs, sent):
    shutil.copytree(logs, sent / "logs")
    tar(logs, sent / "ticket.tar.gz")
    return sent


def from_macos(logs, sent):
    shutil.copytree(logs, sent / "tree")
    for file in files_of(sent / "tree"):
        write(file.with_name("._" + file.name), b"\0\5\26\7" * 40)
    write(sent / "tree/__MACOSX/worker-0/train.log", b"\0" * 40)
    write(sent / "tree/.DS_Store", b"\0\0\0\1Bud1")
    return zip_up(sent / "tree", sent / "a.zip")


def gbk_zip(logs, sent):
    archive = zip_up(logs, sent / "a.zip", top="TOPDIR", separator="\\")
    return write(archive, archive.read_bytes().replace(b"TOPDIR\\", "日志包\\".encode("gbk")))


def in_utf16(logs, sent):
    for file in files_of(logs):
        write(sent / file.relative_to(logs), file.read_text().encode("utf-16"))
    return sent


def joined_with_cat(logs, sent):
    parts = [tar(server, sent / f"{server.name}.tgz", top=server.name) for server in sorted(logs.iterdir())]
    return write(sent / "all.tgz", b"".join(part.read_bytes() for part in parts))


def as_tar(compression):
    return lambda logs, sent: tar(logs, sent / f"a.tar.{compression}", compression=compression)


PACKINGS = {
    **{f"tar.{name}": as_tar(name) for name in ("gz", "xz", "bz2")},
    "tar without an ending": lambda logs, sent: tar(logs, sent / "attachment", compression=""),
    "zip": lambda logs, sent: zip_up(logs, sent / "a.zip", top="日志"),
    "nested": lambda logs, sent: zip_up(archive_a_server(logs, sent / "inner"), sent / "a.zip"),
    **{way.__name__: way for way in (archive_a_server, numbered_archives, each_file_gzipped, wrapped, from_macos,
                                     with_copied_server, beside_its_archive, gbk_zip, in_utf16, joined_with_cat)},
}


@pytest.mark.parametrize("packing", PACKINGS)
@pytest.mark.parametrize("scenario", ["clean-end", "host-hang", "ai-core-fault"])
def test_repacked_logs_give_the_clean_verdict(verdict, tmp_path, scenario, packing):
    logs = simulate(tmp_path / "logs", scenario, "--servers", "2")
    clean, sent = verdict(logs), verdict(PACKINGS[packing](logs, tmp_path / "sent"))
    assert essence(sent) == essence(clean)
    assert (sent["input"]["files"], sent["input"]["servers"]) == (len(files_of(logs)), 2)


def test_copies_are_listed_as_left_out(verdict, healthy, tmp_path):
    read = verdict(with_copied_server(healthy, tmp_path / "sent"))["input"]
    assert read["left_out_count"] == len(files_of(healthy / "worker-1"))
    assert {entry["reason"] for entry in read["left_out"]} == {"is a copy of a file that was read"}
    assert read["bytes"] == sum(file.stat().st_size for file in files_of(healthy))


@pytest.mark.parametrize("pack, name", [(tar, "a.tgz"), (zip_up, "a.zip")])
def test_an_archive_comes_through_a_pipe(verdict, tmp_path, pack, name):
    logs = simulate(tmp_path / "logs", "host-hang", "--servers", "2")
    os.mkfifo(tmp_path / "pipe")
    with subprocess.Popen(["cp", pack(logs, tmp_path / name), tmp_path / "pipe"]):
        assert essence(verdict(tmp_path / "pipe")) == essence(verdict(logs))


def test_a_console_comes_on_standard_input(fdctl):
    report = json.loads(fdctl("diag", "-i", "-", "--json", input=TRACEBACK).stdout)
    assert "ValueError" in report["Verdict"]["summary"]


@pytest.mark.parametrize("scenario", ["clean-end", "host-hang", "ai-core-fault", "dies-before-init", "tls-differs"])
def test_servers_in_one_folder_are_told_apart_despite_equal_pids(verdict, tmp_path, scenario):
    logs = simulate(tmp_path / "logs", scenario, "--servers", "2")
    clean, shared = verdict(logs), verdict(share(logs, tmp_path / "shared"))
    addresses = {"worker-0": "172.20.0.21", "worker-1": "172.20.0.22"}
    assert (shared["state"], shared["nodes"]) == (clean["state"], list(addresses.values()))
    assert [finding["devices"] for finding in shared["findings"]] == [
        [addresses[device.split()[0]] + " " + device.split()[1] for device in finding["devices"]]
        for finding in clean["findings"]]


def share(logs, folder):
    for server in logs.iterdir():
        shutil.copytree(server, folder, dirs_exist_ok=True)
    return folder


def test_shared_logs_that_say_the_same_need_no_owner(verdict, healthy, tmp_path):
    for number, server in enumerate(sorted(healthy.iterdir())):
        write(server / f"process_log/debug/plog/plog-2100_2026030909050000{number}.log",
              f"[ERROR] GE(2100,python3):2026-03-09-09:05:00.00{number}.000 [a.cc:1]2100 no cache folder\n")
    found = verdict(share(healthy, tmp_path / "shared"))
    assert (found["state"], found["gaps"]) == (verdict(healthy)["state"], [])


def test_a_server_that_only_a_debug_log_names_keeps_its_run_log(verdict, tmp_path):
    for rank, pid in ((3, 700), (11, 900)):
        write(tmp_path / f"in/run/plog/plog-{pid}_20260501080000000.log",
              f"[INFO] HCCL({pid},python):2026-05-01-08:00:00.000.000 [op_base.cc:1] [{pid}]Entry-HcclCommInitRootInfo"
              f"ConfigInner:ranks[16], rank[{rank}], rootinfo: host ip[10.1.0.1] port[60000] nicDeploy[1] "
              "identifier[group_name_0], deviceLogicId[3]\n")
    write(tmp_path / "in/debug/plog/plog-700_20260501082000000.log",
          "[ERROR] HCCL(700,python):2026-05-01-08:20:00.000.000 [transport_manager.cc:1] [701]Transport init error! "
          "createLink para:rank[3]-localUserrank[3]-localIpAddr[10.1.0.1/3], remoteRank[11]-remoteUserrank[11]-"
          "remoteIpAddr[10.1.0.2/3], machineType[0], linkMode[1], isUsedRdma[1], tag[AllReduce_group_name_0]\n")
    found = verdict(tmp_path / "in")
    assert (found["nodes"], found["findings"][0]["rank"]) == (["10.1.0.1", "server-of-rank-8"], 11)


def test_the_rest_of_a_rotated_log_is_not_given_to_a_dead_server(verdict, tmp_path):
    logs = simulate(tmp_path / "logs", "rank-killed-then-its-server", "--servers", "2", "--rotate-bytes", "3000")
    found = verdict(share(logs, tmp_path / "shared"))
    assert {finding["action"] for finding in found["findings"]} == {"investigate"}


def test_a_server_outside_every_instance_is_not_overlooked(fdctl, tmp_path):
    logs = simulate(tmp_path / "logs", "prefill-device-dies")
    for server in ("worker-0", "worker-1"):
        shutil.rmtree(logs / server / "mindie")
    shown = fdctl("diag", "-i", logs, "--fail-on-fault", status=3).stdout
    assert "CONFIRMED: worker-0 device-5 stopped answering" in shown, shown


ECC = ('Traceback (most recent call last):\n  File "train.py", line 9, in <module>\n'
       "RuntimeError: NPU function error: HBM MULTI BIT ECC ERROR, error code is 507054\n"
       "[ERROR] 2026-02-10-03:04:04 (PID:1205, Device:5, RankID:-1) ERR00100 PTA call acl api failed\n")
STEPS = "2026-02-10 03:00:00 INFO starting\n2026-02-10 03:01:00 INFO step 1, loss 2.5\n"


@pytest.mark.parametrize("healthy_log, failed_log, blamed", [
    ("job/master/train.log", "job/slave1/train.log", "slave1"),
    ("a/b/job-master-0/train.log", "a/b/job-worker-0/train.log", "job-worker-0"),
    ("10.0.0.9/worker-0/train.log", "10.0.0.9/worker-1/train.log", "worker-1"),
    ("logs/node-0.log", "logs/node-1.log", "node-1"),
    ("10.0.0.1.txt", "10.0.0.2.txt", "10.0.0.2"),
    ("a/worker-0/worker_0.log", "a/worker-0/worker_1.log", "worker-0"),
    *(("n1/train.log", f"n1/{name}", "n1") for name in
      ("报错说明.txt", "label_train.txt", "train.log.info", "run.sh.4711", "security/train.log", "src/log.txt")),
])
def test_consoles_name_their_server(verdict, tmp_path, healthy_log, failed_log, blamed):
    write(tmp_path / "in" / healthy_log, STEPS)
    write(tmp_path / "in" / failed_log, STEPS + ECC)
    for path in (tmp_path / "in", tar(tmp_path / "in", tmp_path / "a.tgz")):
        assert [finding["devices"] for finding in verdict(path)["findings"]] == [[f"{blamed} device-5"]]


@pytest.mark.parametrize("copy", ["backup/{}", "{}.bak", "{} (2)"])
def test_an_earlier_copy_of_a_console_is_no_second_server(verdict, tmp_path, copy):
    for name, text in (("alpha", STEPS), ("beta", STEPS + ECC)):
        write(tmp_path / "in" / name / "train.log", text + "INFO leaving\n")
        write(tmp_path / "in" / copy.format(name) / "train.log", text)
    found = verdict(tmp_path / "in")
    assert (found["nodes"], found["findings"][0]["devices"]) == (["alpha", "beta"], ["beta device-5"])


@pytest.mark.parametrize("place", ["{}_parsed", "out/{}"])
def test_a_parsed_folder_beside_its_logs_is_no_second_server(fdctl, verdict, tmp_path, place):
    logs = simulate(tmp_path / "logs", "rank-killed", "--servers", "2")
    clean = verdict(logs)
    for server in sorted(logs.iterdir()):
        fdctl("parse", "-i", server, "-o", logs / place.format(server.name))
    assert essence(verdict(logs)) == essence(clean)


def test_parse_keeps_the_servers_of_a_folder_apart(fdctl, verdict, tmp_path):
    logs = simulate(tmp_path / "logs", "rank-killed", "--servers", "2")
    fdctl("parse", "-i", tar(logs, tmp_path / "a.tgz"), "-o", tmp_path / "parsed")
    assert essence(verdict(tmp_path / "parsed")) == essence(verdict(logs))


def test_logs_sorted_by_kind_come_together(verdict, healthy, tmp_path):
    shutil.copytree(healthy, tmp_path / "in/plog")
    for server in healthy.iterdir():
        write(tmp_path / "in/train_log" / server.name / "train.log", "INFO step 1\n")
    found = verdict(tmp_path / "in")
    assert (found["nodes"], found["notes"]) == (["worker-0", "worker-1"], [])


def test_a_failed_job_beside_a_later_healthy_one_is_reported(verdict, healthy, tmp_path):
    shutil.copytree(healthy, tmp_path / "in/tuesday")
    write(tmp_path / "in/monday/worker-0/train.log", STEPS)
    write(tmp_path / "in/monday/worker-1/train.log", STEPS + ECC)
    found = verdict(tmp_path / "in")
    assert essence(found) == essence(verdict(tmp_path / "in/monday"))
    assert "2 jobs" in found["notes"][0] and "tuesday: The job ended cleanly" in found["notes"][-1]


def test_racks_that_repeat_a_name_hold_one_job(verdict, tmp_path):
    logs = simulate(tmp_path / "logs", "host-hang", "--culprit", "29")
    for number in range(4):
        shutil.copytree(logs / f"worker-{number}", tmp_path / f"in/rack{number // 2}/node-{number % 2}")
    assert [finding["devices"] for finding in verdict(tmp_path / "in")["findings"]] == [["rack1/node-1 device-5"]]


def test_the_plogs_of_several_servers_in_one_text_blame_nobody(fdctl, tmp_path):
    logs = simulate(tmp_path / "logs", "rank-killed", "--servers", "2")
    text = "".join(file.read_text() for file in files_of(logs))
    found = json.loads(fdctl("diag", "-i", "-", "--json", input=text).stdout)["Verdict"]
    assert found["state"] == "undetermined" and "several servers" in found["gaps"][0]["reason"]
    assert not any(finding["devices"] for finding in found["findings"])


@pytest.mark.parametrize("failed_log", ["host/worker-1.log", "host/all/worker-1/train.log"])
def test_a_super_pods_hosts_are_found_like_others(verdict, tmp_path, failed_log):
    write(tmp_path / "in" / failed_log.replace("-1", "-0"), STEPS)
    write(tmp_path / "in" / failed_log, STEPS + ECC)
    assert verdict(tmp_path / "in", "-s", "super_pod")["findings"][0]["devices"] == ["worker-1 device-5"]


def test_one_warning_stands_for_all_files_with_one_flaw(fdctl, healthy):
    for file in healthy.rglob("run/plog/*.log"):
        file.write_text(file.read_text() + "[INFO] HCCL(2")
    assert "and 15 more: ends in the middle" in fdctl("diag", "-i", healthy).stderr
    assert len(fdctl("diag", "-i", healthy, "--full").stderr.splitlines()) == 16


def test_prose_alone_is_not_a_healthy_job(fdctl, verdict, tmp_path):
    write(tmp_path / "in/notes.txt", "Please have a look at this job.\n")
    assert "no logs found" in fdctl("diag", "-i", tmp_path / "in", status=1).stderr
    write(tmp_path / "in/1.txt", "iteration 7 of 9, loss 2.5\n")
    found = verdict(tmp_path / "in")
    assert (found["state"], found["input"]["files"], found["input"]["left_out_count"]) == ("healthy", 1, 1)


def test_a_log_that_fits_two_servers_blames_neither(verdict, healthy, tmp_path):
    share(healthy, tmp_path / "shared")
    write(tmp_path / "shared/process_log/debug/plog/plog-2100_20260309090500000.log",
          "[ERROR] RUNTIME(2100,python3):2026-03-09-09:05:00.000.000 [a.cc:1]2100 rtMalloc:ErrCode=207001, "
          "desc=[driver error:out of memory]\n")
    found = verdict(tmp_path / "shared")
    assert found["state"] == "undetermined" and not any(finding["devices"] for finding in found["findings"])
    assert ["which server" in gap["reason"] for gap in found["gaps"]] == [True, True]


@pytest.mark.parametrize("name", ["报错.txt", "1.txt", "job.o12345", "workerlog.0", "log", "train.log.bak",
                                  "messages.txt"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_console_has_any_name(verdict, tmp_path, name, encoding):
    console = write(tmp_path / "in/node-a" / name, TRACEBACK.encode(encoding))
    for path in (console, tmp_path / "in", tar(tmp_path / "in", tmp_path / "in.tgz")):
        assert "ValueError" in verdict(path)["summary"]


@pytest.mark.parametrize("header", ["Mar  1 10:00:00 node-a kernel: ", "2026-03-01T10:00:00.5+08:00 node-a kernel: "])
def test_a_system_log_that_was_saved_as_text_stays_one(fdctl, tmp_path, header):
    log = write(tmp_path / "in/messages.txt", header + "Out of memory: Killed process 4103 (python3)\n")
    for path in (log, log.parent, tar(log.parent, tmp_path / "in.tgz")):
        [fault] = json.loads(fdctl("single-diag", "-i", path, "--json").stdout)["Knowledge_Graph"]["fault"]
        assert fault["event_attr"]["worker-local"][0]["type"] == "OS"


def test_other_files_beside_the_logs_change_nothing(fdctl, verdict, healthy, tmp_path):
    clean = verdict(healthy)
    others = {"train.py": TRACEBACK, "README": TRACEBACK, "launch": "#!/bin/sh\n" + TRACEBACK,
              "dataset/train.txt": TRACEBACK, "words.txt": "word " * 50_000, "weights": bytes(range(256)) * 9,
              "result.log": fdctl("diag", "-i", write(tmp_path / "failed.log", TRACEBACK)).stdout}
    for name, content in others.items():
        write(healthy / name, content)
        write(healthy / "worker-0" / name, content)
    assert essence(verdict(healthy)) == essence(verdict(tar(healthy, tmp_path / "a.tgz"))) == essence(clean)


def test_links_in_a_tar_are_followed_only_inside_it(verdict, tmp_path):
    write(tmp_path / "in/node-a/train.log", TRACEBACK)
    (tmp_path / "in/node-b").mkdir()
    os.link(tmp_path / "in/node-a/train.log", tmp_path / "in/node-b/train.log")
    (tmp_path / "in/node-b/dmesg").symlink_to(write(tmp_path / "outside", "text\n"))
    found = verdict(tar(tmp_path / "in", tmp_path / "a.tgz"))
    assert (found["nodes"], found["input"]["files"]) == (["node-a", "node-b"], 2)
    assert [(gap["node"], gap["file"]) for gap in found["gaps"]] == [("node-b", "dmesg")]


@pytest.mark.parametrize("name, share", [("a.tar", 0.5), ("a.zip", 0.5), ("a.zip", 0.7)])
def test_a_cut_archive_is_never_healthy(verdict, healthy, tmp_path, name, share):
    archive = tar(healthy, tmp_path / name, compression="") if name == "a.tar" else zip_up(healthy, tmp_path / name)
    os.truncate(archive, int(archive.stat().st_size * share) // 512 * 512)
    found = verdict(archive)
    assert found["state"] == "undetermined" and found["input"]["files"]
    assert any("sent again" in gap["reason"] for gap in found["gaps"])


def test_an_encrypted_member_is_a_gap(verdict, healthy):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("train.log", "x" * 99)
    content = bytearray(packed.getvalue())
    content[6] |= 1
    content[content.index(b"PK\1\2") + 8] |= 1
    write(healthy / "worker-0/console.zip", bytes(content))
    found = verdict(healthy)
    assert found["state"] == "undetermined" and "encrypted" in found["gaps"][0]["reason"]


def test_archives_past_a_limit_are_refused(fdctl, tmp_path):
    header = tarfile.TarInfo("train.log")
    header.size = 4 << 30
    large = write(tmp_path / "large.tgz", gzip.compress(header.tobuf() + bytes(1 << 20)))
    assert "limit of 512 MiB" in fdctl("diag", "-i", large, status=1).stderr
    write(tmp_path / "0/train.log", TRACEBACK)
    for depth in range(1, 7):
        zip_up(tmp_path / str(depth - 1), tmp_path / f"{depth}/a.zip")
    assert "ValueError" in fdctl("diag", "-i", tmp_path / "5/a.zip").stdout
    assert "limit of 5 times" in fdctl("diag", "-i", tmp_path / "6/a.zip", status=1).stderr


def test_a_file_that_swells_is_refused_before_it_is_read(verdict, tmp_path):
    packed = write(tmp_path / "in/train.log.gz", gzip.compress(b"step 1 of 9\n" * (1 << 22), 9) * 40)
    for path in (packed, tar(tmp_path / "in", tmp_path / "a.tar", compression="")):
        found = verdict(path)
        assert found["state"] == "undetermined" and "limit of 512 MiB" in found["gaps"][0]["reason"]
        assert found["input"]["bytes"] < 50 << 20


def test_parse_and_single_diag_take_archives(fdctl, verdict, tmp_path):
    logs = simulate(tmp_path / "logs", "ai-core-fault", "--servers", "2", "--culprit", "3")
    for archive in archive_a_server(logs, tmp_path / "sent").iterdir():
        fdctl("parse", "-i", archive, "-o", tmp_path / "parsed" / archive.stem)
    assert essence(verdict(tmp_path / "parsed")) == essence(verdict(logs))
    fdctl("single-diag", "-i", tmp_path / "sent/worker-0.tgz", "--fail-on-fault", status=3)
