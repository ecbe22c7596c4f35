"""Two nodes of two ranks on this machine: an agent for each, an aggregator, a webhook, and real launchers."""
import contextlib
import functools
import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tests.cluster import PATIENCE_S, Cluster, free_ports, wait_for
from tests.limits import require
from tests.webhook import Webhook

HERE = Path(__file__).parent
NODES = ("worker-0", "worker-1")
JOB = "pretrain"


@functools.cache
def pytorch() -> Path:
    return Path(subprocess.run([HERE / "install.sh"], stdout=subprocess.PIPE, text=True, check=True).stdout.strip())


@contextlib.contextmanager
def private_network() -> Iterator[list[str]]:
    """Yields a command prefix. The launchers listen on every address, so they get a network with loopback alone."""
    with subprocess.Popen(["unshare", "--net", "sh", "-c", "ip link set lo up && echo up && exec cat"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        assert holder.stdout and holder.stdout.readline() == "up\n"
        yield ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]


class Nodes:
    def __init__(self, cluster: Cluster, webhook: Webhook, stack: contextlib.ExitStack) -> None:
        self.cluster, self.webhook, self.stack = cluster, webhook, stack
        self.port = free_ports(1)[0]
        self.launchers: list[subprocess.Popen[bytes]] = []
        self.runs = 0
        self.enter_network = stack.enter_context(private_network())

    def log_root(self, node: str) -> Path:
        return self.cluster.folder / node / "log"

    def console(self, node: str) -> Path:
        """Of the latest run."""
        return self.cluster.folder / node / f"train-{self.runs}.log"

    def start_agents(self, *flags: object, any_root: bool = False) -> None:
        """With `any_root`, one agent takes every job of this machine, as on a real node."""
        missing = self.cluster.folder / "missing"
        for node in NODES[:1] if any_root else NODES:
            self.cluster.start_agent(node, "--hccn-tool", missing, "--npu-smi", missing, "--messages=none",
                                     "--py-spy", pytorch() / "bin/py-spy", *flags,
                                     *([] if any_root else ["--plog-dir", self.log_root(node)]))

    def start(self, node: str, command: Sequence[object], **variables: str | None) -> None:
        self.log_root(node).mkdir(parents=True, exist_ok=True)
        environment: dict[str, str | None] = {
            "PATH": f"{pytorch() / 'bin'}:{os.defpath}", "HOME": str(self.cluster.folder),
            "ASCEND_PROCESS_LOG_PATH": str(self.log_root(node)), "GLOO_SOCKET_IFNAME": "lo",
            "OMP_NUM_THREADS": "1", "PYTHONDONTWRITEBYTECODE": "1", **variables}
        with self.console(node).open("wb") as console:
            launcher = subprocess.Popen([*self.enter_network, *map(str, command)], stdin=subprocess.DEVNULL,
                                        stdout=console, stderr=console, cwd=self.log_root(node).parent,
                                        start_new_session=True,
                                        env={name: value for name, value in environment.items() if value})
        self.launchers.append(launcher)
        self.stack.callback(stop, launcher)

    def torchrun(self, *arguments: object, flags: Sequence[object] = (), run_id: str = JOB,
                 script: str = "train.py", **variables: str | None) -> None:
        self.runs += 1
        for number, node in enumerate(NODES):
            rendezvous = ["--node-rank", number, "--master-addr", "127.0.0.1", "--master-port", self.port,
                          "--rdzv-id", run_id]
            self.start(node, ["torchrun", "--nnodes", len(NODES), "--nproc-per-node", 2, *rendezvous, *flags,
                              HERE / script, *arguments], **variables)

    def python(self, launcher: str, *arguments: object, **variables: str | None) -> None:
        """Two ranks on the first node, started by the script itself."""
        self.runs += 1
        # Ray's sockets need a short path.
        scratch = self.stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        self.start(NODES[0], ["python", HERE / "train.py", *arguments, "--launcher", launcher],
                   RENDEZVOUS=f"tcp://127.0.0.1:{self.port}", RAY_TMPDIR=scratch, RAY_USAGE_STATS_ENABLED="0",
                   **variables)

    def wait_for_training(self) -> None:
        wait_for(lambda: "step 3 " in self.console(NODES[0]).read_text(), "training to begin")

    def send(self, how: signal.Signals) -> None:
        for launcher in self.launchers:
            launcher.send_signal(how)

    def wait(self) -> list[int]:
        """Returns the launchers' exit statuses."""
        launchers, self.launchers = self.launchers, []
        return [launcher.wait(2 * PATIENCE_S) for launcher in launchers]

    def ended_jobs(self, count: int = 1) -> list[dict[str, Any]]:
        """Waits for the launchers and for that many final reports. The newest job comes first."""
        self.wait()

        def ended() -> list[dict[str, Any]]:
            jobs = self.cluster.json("jobs")
            return jobs if len(jobs) >= count and all(job["ending"] for job in jobs) else []
        jobs = wait_for(ended, "the job to end", pause_s=0.2)
        assert len(jobs) == count, jobs
        return jobs

    def report(self) -> dict[str, Any]:
        return self.cluster.final_report(self.ended_jobs()[0]["id"])

    def alerts(self) -> list[dict[str, Any]]:
        """Every message so far."""
        return [post.body for post in self.webhook.posts]


def stop(launcher: subprocess.Popen[bytes]) -> None:
    """A launcher ends its ranks when it is told to stop."""
    launcher.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        launcher.wait(PATIENCE_S)
    launcher.kill()


@contextlib.contextmanager
def nodes_in(folder: Path, *flags: object, jobs: int = 1) -> Iterator[Nodes]:
    """`flags` go to the aggregator."""
    require("A PyTorch job", memory_mb=1000 + 2000 * jobs, processes=500)
    with (Webhook() as webhook, Cluster(folder, "--webhook", webhook.url, *flags) as cluster,
          contextlib.ExitStack() as stack):
        yield Nodes(cluster, webhook, stack)
