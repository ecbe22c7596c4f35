"""The schedulers' steps on what no real server gives at will. tests/system has them against Kubernetes and Slurm."""
import contextlib
import os
import socket
import subprocess
import threading
from pathlib import Path

import pytest

from tests.act.api_server import Front
from tests.act.steps import Mark
from tests.cluster import PROGRAMS, SOURCE, free_ports, wait_for
from tests.private_root import output_of

TOKEN = "a.secret.token"
ALLOWED = 200, {"kind": "SelfSubjectAccessReview", "status": {"allowed": True}}


@contextlib.contextmanager
def api_server(folder, monkeypatch, host="127.0.0.1"):
    with Front(folder / "account", TOKEN + "\n", host=host) as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        server.answer = lambda call: ALLOWED
        yield server


@pytest.fixture
def server(tmp_path, monkeypatch):
    with api_server(tmp_path, monkeypatch) as server:
        yield server


def mark_on(server, node="worker-0", scheduler="kubernetes", **fields):
    return Mark(scheduler, node, account_dir=server.folder, **fields)


def test_the_api_server_may_have_an_ipv6_address(tmp_path, monkeypatch):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 on loopback")
    with api_server(tmp_path, monkeypatch, "::1") as server:
        mark_on(server).step("probe", "done")


def test_the_token_follows_no_proxy_and_no_redirect_and_enters_no_message(server, monkeypatch):
    monkeypatch.setenv("https_proxy", f"http://127.0.0.1:{free_ports(1)[0]}")
    monkeypatch.setenv("no_proxy", "")
    server.answer = lambda call: (307, {"message": f"not\n{call.headers['Authorization']}\x1b"}, ("Location", "/other"))
    mark_on(server).step("take_out", "failed", "answered 307: not Bearer ***?")
    assert [call.headers["Authorization"] for call in server.calls] == [f"Bearer {TOKEN}"]


def test_a_server_of_another_ca_gets_no_call(server, tmp_path):
    output_of(PROGRAMS / "fdctl", "trust", tmp_path / "other")
    (tmp_path / "other/ca.pem").rename(server.folder / "ca.crt")
    mark_on(server).step("take_out", "failed", "certificate")
    assert not server.calls


def test_a_broken_account_or_answer_is_named(server, monkeypatch):
    server.answer = lambda call: (200, ["a", "web", "page"])
    mark_on(server).step("take_out", "failed", "does not answer as an API server does")
    (server.folder / "namespace").write_text("../kube-system")
    mark_on(server, scheduler="mindcluster").step("take_out", "failed", "does not hold a namespace")
    (server.folder / "token").write_text("one\r\nX-Two: two")
    mark_on(server).step("take_out", "failed", "does not hold a token")
    (server.folder / "token").unlink()
    mark_on(server).step("take_out", "failed", "its service account")
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST")
    mark_on(server).step("probe", "failed", "KUBERNETES_SERVICE_HOST")
    assert len(server.calls) == 1


@pytest.mark.parametrize("node", ["..", "a/../../secrets", "a?watch=1", "a%2Fb", "a\n", "Worker", "", "a" * 254])
def test_a_name_that_no_node_can_have_enters_no_url(server, node):
    mark_on(server, node).step("take_out", "failed", "no node of this name")
    mark_on(server, node).step("bring_back", "done", "nothing to undo")
    assert not server.calls


def test_a_node_that_keeps_changing_is_tried_five_times(server):
    node = {"kind": "Node", "metadata": {"resourceVersion": "7"}}
    server.answer = lambda call: (200, node) if call.method == "GET" else (409, {"message": "modified"})
    mark_on(server).step("take_out", "failed", "409: modified")
    assert [call.method for call in server.calls] == ["GET", "PATCH"] * 5


@pytest.mark.parametrize("devices", [0, 1 << 32])
def test_a_public_fault_needs_a_device(server, devices):
    mark_on(server, scheduler="mindcluster", devices=devices).step("take_out", "failed", "ids from 0 to 31")
    assert not server.calls


class Scontrol:
    """Knows one node, worker-0, and changes nothing."""

    def __init__(self, folder):
        self.folder, self.path = folder, folder / "scontrol"
        self.script(f"""
            if [ "$1" = update ]; then
                printf '%s\\n' "$*" >>{folder}/updates
            elif [ "$4" = worker-0 ]; then
                cat {folder}/record
            else
                echo "Node $4 not found" && exit 1
            fi""")
        self.show("IDLE")

    def script(self, text):
        self.path.write_text("#!/bin/sh\n" + text)
        self.path.chmod(0o755)

    def show(self, state, reason=None):
        (self.folder / "updates").write_text("")
        (self.folder / "record").write_text(f"NodeName=worker-0 Arch=aarch64\n   State={state} ThreadsPerCore=1\n"
                                            + (f"   Reason={reason} [root@2026-01-01T10:00:00]\n" if reason else ""))

    def updates(self):
        return (self.folder / "updates").read_text().splitlines()

    def mark(self, node="worker-0", **fields):
        return Mark("slurm", node, scontrol=self.path, **fields)


@pytest.fixture
def scontrol(tmp_path):
    return Scontrol(tmp_path)


@pytest.mark.parametrize("node", ["ALL", "all", "worker-[0-9]", "worker-0,b", "a b", "-v", "/etc/hosts", "a\n", ""])
def test_a_name_that_slurm_would_expand_never_reaches_scontrol(scontrol, node):
    scontrol.script(f"echo run >>{scontrol.folder}/updates")
    scontrol.mark(node).step("take_out", "failed", "no node of this name")
    assert not scontrol.updates()


def test_a_drains_reason_is_one_short_line(scontrol):
    mark = scontrol.mark(reason="a|b\n\x1b[2J $(id) " + "故" * 1000)
    mark.step("take_out", "done")
    update, = scontrol.updates()
    assert update.startswith("update NodeName=worker-0 State=DRAIN Reason=faultd: a b ?[2J $(id) 故")
    assert update.endswith(f" ({mark.id})") and len(update.encode()) < 300


@pytest.mark.parametrize("state, reason, statuses, undrains", [
    ("MIXED+DRAIN", "faultd: ECC (ID)", "done done done", True),
    ("DOWN*+DRAIN", "faultd: ECC (ID) : Not responding", "done done done", True),
    ("DOWN", "faultd: ECC (ID)", "left left done", False),
    ("IDLE+DRAIN", "faultd: ECC (ID) and a new fan", "left left left", False),
    ("IDLE+DRAIN", "faultd: ECC (faultd-other)", "left left left", False),
    ("IDLE+DRAIN", "see faultd: ECC (ID)", "left left left", False),
    ("IDLE+FAIL", "fan", "left left left", False),
    ("DOWN+NOT_RESPONDING", "Not responding", "waiting left left", False),
])
def test_only_the_marks_own_drain_is_lifted(scontrol, state, reason, statuses, undrains):
    mark = scontrol.mark()
    scontrol.show(state, reason.replace("ID", mark.id))
    for step, status in zip(("take_out", "inspect", "bring_back"), statuses.split()):
        mark.step(step, status)
    assert scontrol.updates() == ["update NodeName=worker-0 State=UNDRAIN"] * undrains


def test_a_missing_or_babbling_scontrol_is_named(scontrol):
    scontrol.script("echo hello")
    scontrol.mark().step("take_out", "failed", "hello")
    scontrol.script("yes")
    scontrol.mark().step("take_out", "failed", "cannot run")
    scontrol.path.unlink()
    scontrol.mark().step("probe", "failed", "No such file or directory. Check --scontrol")


def gate(scontrol, **streams):
    return subprocess.run(SOURCE / "deploy/slurm/scontrol-gate.sh", text=True, **streams,
                          env={"PATH": f"{scontrol.folder}:{os.environ['PATH']}"})


@pytest.mark.parametrize("reason, arguments", [
    (None, ["shutdown"]),
    (None, ["update", "NodeName=worker-0", "State=DOWN", "Reason=faultd: x"]),
    (None, ["update", "NodeName=worker-0", "State=DRAIN", "Reason=x"]),
    (None, ["update", "NodeName=worker-0", "State=DRAIN", "Reason=faultd: x", "State=DOWN"]),
    (None, ["update", "NodeName=worker-0,worker-1", "State=DRAIN", "Reason=faultd: x"]),
    (None, ["update", "NodeName=ALL", "State=DRAIN", "Reason=faultd: x"]),
    (None, ["update", "NodeName=a-node-set", "State=UNDRAIN"]),
    ("fan", ["update", "NodeName=worker-0", "State=DRAIN", "Reason=faultd: x"]),
    ("fan", ["update", "NodeName=worker-0", "State=UNDRAIN"]),
    ("faultd: x", ["update", "NodeName=worker-0", "State=RESUME"]),
])
def test_the_gate_refuses_what_faultd_does_not_need(scontrol, reason, arguments):
    scontrol.show("IDLE+DRAIN" if reason else "IDLE", reason)
    assert gate(scontrol, input="\n".join(arguments), capture_output=True).stdout.startswith("fd-scontrol refuses")
    assert not scontrol.updates()


def test_a_step_drains_through_the_gates_socket(scontrol, tmp_path):
    def serve(calls):
        for _ in range(calls):
            with listener.accept()[0] as connection:
                gate(scontrol, stdin=connection, stdout=connection)

    with socket.create_server(str(tmp_path / "s"), family=socket.AF_UNIX) as listener:
        threading.Thread(target=serve, args=(3,), daemon=True).start()
        mark = Mark("slurm", "worker-0", scontrol=tmp_path / "s", reason="故障 $(id) *")
        mark.step("take_out", "done")
        Mark("slurm", "worker-1", scontrol=tmp_path / "s").step("take_out", "failed", "no node of this name")
    assert scontrol.updates() == [f"update NodeName=worker-0 State=DRAIN Reason=faultd: 故障 $(id) * ({mark.id})"]
    mark.step("inspect", "failed", "Connection refused")


def test_a_hanging_scontrol_is_killed_with_its_children(scontrol):
    scontrol.script(f"sleep 600 & echo $! >{scontrol.folder}/pid; wait")
    scontrol.mark().step("take_out", "failed", "gave no answer in")
    status = Path(f"/proc/{(scontrol.folder / 'pid').read_text().strip()}/status")
    wait_for(lambda: "sleeping" not in output_of("cat", status, status=None), "the child to end")
