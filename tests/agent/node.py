"""One agent, its stand-in aggregator, and shells that play ranks."""
import contextlib
import json
import os
import shlex
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

from tests.agent.receiver import until
from tests.cluster import PROGRAMS

CONTAINER = ["unshare", "--pid", "--mount", "--fork", "--kill-child"]
FAULT = "the flux capacitor melted"

needs_namespaces = pytest.mark.skipif(subprocess.run([*CONTAINER, "true"], capture_output=True).returncode != 0,
                                      reason="needs root that may create namespaces")


def needs_connector(node):
    if "process connector" in node.output.read_text():
        pytest.skip("needs the kernel's process connector")


def error_line(pid, text, stamp=None):
    return f"[ERROR] APP({pid},python3):{stamp or time.strftime('%F-%T')}.000.000 [step.cc:7] [{pid}]{text}\n"


def append(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a") as file:
        file.write(text)


def write_catalog(path, keyword=FAULT):
    """A catalogue with one fault, TEST_01, that every source can show."""
    attribute = {"class": "Software", "component": "Test", "module": "Test", "cause_zh": "Melted",
                 "description_zh": "It melted.", "suggestion_zh": ["Cool it."]}
    sources = ("CANN_Plog | TrainLog | OS | NodeDLog | MindIE | NPU_Device | NPU_History | MindIO | "
               "CANN_Amct | OS-vmcore-dmesg")
    fault = {"attribute": attribute, "source_file": sources, "regex": {"in": [keyword]}, "rule": []}
    path.write_text(json.dumps({"knowledge-repository": {"TEST_01": fault}}))


class Rank:
    """A shell that runs what it is told. Tests may also write its logs for it."""

    def __init__(self, root, environment, prefix, **options):
        self.root = root
        variables = {"PATH": os.environ["PATH"], "ASCEND_PROCESS_LOG_PATH": str(root), "FD_JOB_ID": "job-a",
                     **environment}
        options.setdefault("stdout", subprocess.DEVNULL)
        self.process = subprocess.Popen([*prefix, "sh"], stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True,
                                        env={name: value for name, value in variables.items() if value}, **options)
        self.pid = int(self.run("echo $$ >&2"))

    def send(self, command):
        self.process.stdin.write(command + "\n")
        self.process.stdin.flush()

    def run(self, command):
        """Returns what the command wrote to standard error."""
        self.send(f"{command}\necho END >&2")
        return "".join(iter(self.process.stderr.readline, "END\n"))

    def plog(self, serial=0, folder="debug/plog"):
        kind = "device" if "device" in folder else "plog"
        return self.root / folder / f"{kind}-{self.pid}_2026010100000{serial:04}.log"

    def log(self, text, **where):
        append(self.plog(**where), error_line(self.pid, text))

    def log_inside(self, text):
        """Writes through the rank's own mounts, as its own user."""
        line = shlex.quote(error_line(self.pid, text).rstrip())
        assert self.run(f"mkdir -p {self.plog().parent} && echo {line} >> {self.plog()}") == ""

    def exit(self, status=0):
        self.send(f"exit {status}")
        self.process.wait()


class Node:
    def __init__(self, folder, receiver):
        self.folder, self.receiver = folder, receiver
        self.logs, self.state, self.host = folder / "logs", folder / "state", folder / "host"
        self.catalog, self.output = folder / "catalog.json", folder / "agent.log"
        self.agent, self.ranks = None, []
        self.host.mkdir()
        write_catalog(self.catalog)

    def command(self, *flags):
        missing = self.folder / "missing"
        return list(map(str, [
            PROGRAMS / "fd-agent", "--config", os.devnull,
            "--aggregator", self.receiver.url, "--node", "node-7", "--state-dir", self.state, "--plog-dir", self.logs,
            "--journal", "none", "--host-log-dir", self.host, "--catalog", self.catalog, "--hccn-tool", missing,
            "--npu-smi", missing, *flags]))

    def run(self, *flags):
        return subprocess.run(self.command(*flags), capture_output=True, text=True, timeout=60)

    def start(self, *flags, prefix=(), **options):
        """Returns once the agent has greeted the aggregator."""
        heard = len(self.receiver.batches)
        with self.output.open("a") as output:
            self.agent = subprocess.Popen([*prefix, *self.command(*flags)], stdout=output, stderr=output, **options)
        until(lambda: self.agent.poll() is not None or any(
            not batch.HasField("clock") for batch in self.receiver.batches[heard:]))
        assert self.agent.poll() is None, self.output.read_text()

    def stop(self):
        self.agent.terminate()
        assert self.agent.wait(30) == 0, self.output.read_text()

    def kill(self):
        self.agent.kill()
        self.agent.wait()

    @contextlib.contextmanager
    def starved(self):
        """The agent gets no CPU time meanwhile."""
        self.agent.send_signal(signal.SIGSTOP)
        os.waitpid(self.agent.pid, os.WUNTRACED)
        try:
            yield
        finally:
            self.agent.send_signal(signal.SIGCONT)

    def says(self, text):
        until(lambda: text in self.output.read_text())

    def rank(self, root=None, prefix=(), options=None, **environment):
        self.ranks.append(Rank(root or self.logs, environment, prefix, **options or {}))
        return self.ranks[-1]

    def program(self, code, prefix=(), options=None, **environment):
        """Runs the code in tests/agent/program.py, from a shell that has the environment. It can wait for `release`."""
        shell = self.rank(prefix=prefix, options={"cwd": self.folder, **(options or {})}, **environment)
        shell.send(shlex.join([sys.executable, str(Path(__file__).with_name("program.py")), textwrap.dedent(code)]))
        return shell

    def release(self, name="go"):
        (self.folder / name).touch()

    def errors(self):
        """The messages of the error lines that arrived, in order."""
        return [event.text.rsplit("]", 1)[1] for event in self.receiver.find("error")]

    def settle(self):
        """Runs a rank from start to exit, by which time all that came before has been looked at."""
        rank = self.rank(FD_JOB_ID="settle")
        append(rank.plog(), "\n")
        self.receiver.wait("start", pid=rank.pid)
        rank.exit()
        self.receiver.wait("exit", pid=rank.pid)
