"""A file that cannot be written is named as the user gave it, with the cause, and nothing is left behind."""
import os
import resource
import signal
import tempfile
from pathlib import Path

import pytest

from tests.cluster import Cluster
from tests.faults import crash_job
from tests.profiles import Job

COMMANDS = {
    "report": ["report", "j", "--html"], "diag": ["diag", "-i", "../logs", "--html"],
    "comm": ["comm", "-d", "../profile", "--html"], "bundle": ["bundle", "j", "-o"], "backup": ["backup"],
}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("writes")) as running:
        crash_job(running, "j", "node-a")
        (running.folder / "logs").mkdir()
        (running.folder / "logs/train.log").write_text("Traceback (most recent call last):\nValueError: too long\n")
        Job().write(running.folder / "profile")
        yield running


@pytest.fixture
def folder(cluster, tmp_path):
    """An empty one beside the inputs."""
    (cluster.folder / tmp_path.name).mkdir()
    return cluster.folder / tmp_path.name


def allow_only_small_files():
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))


def complaint(cluster, folder, *arguments, **options):
    stderr = cluster.fdctl(*arguments, status=1, cwd=folder, **options).stderr
    return stderr.splitlines()[-1].removeprefix("fdctl: error: ")


@pytest.mark.parametrize("command", COMMANDS)
def test_a_missing_folder(cluster, folder, command):
    assert complaint(cluster, folder, *COMMANDS[command], "no/out") == "cannot write no/out: No such file or directory"


@pytest.mark.parametrize("command", ["report", "diag", "comm"])
def test_a_folder_or_a_pipe_is_not_replaced(cluster, folder, command):
    (folder / "out").mkdir()
    os.mkfifo(folder / "pipe")
    assert complaint(cluster, folder, *COMMANDS[command], "out") == "cannot write out: Is a directory"
    assert complaint(cluster, folder, *COMMANDS[command], "pipe") == "cannot write pipe: it is not a regular file"
    assert (folder / "pipe").is_fifo()


def test_a_link_under_dev_is_not_replaced(cluster, folder):
    """As /dev/stdout would be, while the output goes to a file."""
    (folder / "file").touch()
    with tempfile.TemporaryDirectory(dir="/dev/shm") as under_dev:
        link = Path(under_dev, "link")
        link.symlink_to(folder / "file")
        assert "not a regular file" in complaint(cluster, folder, *COMMANDS["diag"], link) and link.is_symlink()


@pytest.mark.parametrize("command", COMMANDS)
def test_a_write_that_fails_half_way(cluster, folder, command, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(folder))
    cause = "File too large"
    if command == "bundle":
        cause = f"its parts cannot be kept in {folder}: {cause}; set TMPDIR to another folder"
    assert complaint(cluster, folder, *COMMANDS[command], "out",
                     preexec_fn=allow_only_small_files) == f"cannot write out: {cause}"
    assert not list(folder.iterdir())


@pytest.mark.parametrize("arguments, path", [
    (["diag", "-i", "../logs", "-o", "out"], "out/fault_diag_result/diag_report.json"),
    (["parse", "-i", "../logs", "-o", "out"], "out/faultd-events.bin"),
    (["trust", "out", "--host", "localhost"], "out/server.key"),
    (["blacklist", "-a", "noise " * 30], "out/custom-blacklist.json"),
])
def test_a_file_in_the_users_folder(cluster, folder, arguments, path, monkeypatch):
    monkeypatch.setenv("ASCEND_FD_HOME_PATH", "out")
    assert complaint(cluster, folder, *arguments,
                     preexec_fn=allow_only_small_files) == f"cannot write {path}: File too large"


def test_a_bundle_without_a_temporary_folder(cluster, folder, monkeypatch):
    monkeypatch.setenv("TMPDIR", "/no/such/folder")
    assert complaint(cluster, folder, *COMMANDS["bundle"], "out") == (
        "cannot write out: its parts cannot be kept in /no/such/folder: No such file or directory; "
        "set TMPDIR to another folder")
