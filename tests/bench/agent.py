"""A real agent with sixteen stand-in ranks, at rest and in a storm of errors."""
import contextlib
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from tests.bench.measure import Row, children_of, core_percent, cpu_s, ended_children_cpu_s, memory_mb
from tests.bench.offline import Logs
from tests.cluster import Cluster
from tests.limits import require
from tests.sim.tools import NodeTools
from tests.webhook import Webhook

RANKS = 16
ROUND_S = 60
STORM_S, STORM_BYTES_PER_S, FULL_FILE_BYTES = 60, 50e6, 20 << 20
FIRST_FAULT = ("The error from device(chipId:0, dieId:0), serial number is 1, there is an aicore error exception, "
               "core id is 4, error code = 0x800000")
# In a network namespace of its own the agent cannot use the process connector, nor reach the aggregator.
NO_CONNECTOR = ["unshare", "--net"]


@contextlib.contextmanager
def sleepers(count: int, console: IO[bytes] | None = None, **environment: str) -> Iterator[list[int]]:
    """The pids of processes that do nothing, and end by themselves."""
    require("The idle node", processes=count, memory_mb=count / 2)
    processes = [subprocess.Popen(["/bin/sleep", "600"], env=environment, stdout=console or subprocess.DEVNULL,
                                  stderr=subprocess.DEVNULL) for _ in range(count)]
    try:
        yield [process.pid for process in processes]
    finally:
        for process in processes:
            process.kill()
        for process in processes:
            process.wait()


def log_path(root: Path, pid: int, folder: str = "debug/plog", serial: int = 0) -> Path:
    (root / folder).mkdir(parents=True, exist_ok=True)
    return root / folder / f"{'device' if 'device' in folder else 'plog'}-{pid}_2026010100{serial:07}.log"


def record(level: str, pid: int, text: str) -> str:
    return f"[{level}] RUNTIME({pid},python3):{time.strftime('%F-%T')}.000.000 [api.cc:7]{pid} {text}\n"


@contextlib.contextmanager
def running_job(root: Path, job: str, ranks: int, console: IO[bytes] | None = None) -> Iterator[list[int]]:
    with sleepers(ranks, console, ASCEND_PROCESS_LOG_PATH=str(root), FD_JOB_ID=job) as pids:
        for device, pid in enumerate(pids):
            for folder in ("run/plog", "debug/plog", f"run/device-{device}"):
                log_path(root, pid, folder).write_text(record("INFO", pid, "ready"))
        yield pids


@contextlib.contextmanager
def churn() -> Iterator[None]:
    """Brief processes, as monitoring scripts make them."""
    with subprocess.Popen(["bash", "-c", "while read -t 0.01; [ $? != 1 ]; do /bin/true; done"], stdin=subprocess.PIPE):
        yield


def forks() -> int:
    return int(Path("/proc/stat").read_text().split("processes")[1].split()[0])


def at_rest(what: str, pid: int, seconds: float) -> Row:
    time.sleep(3)
    before = forks()
    percent, megabytes = core_percent(pid, seconds), memory_mb(pid)
    return Row(what, f"{percent:.2f}% of a core, {megabytes:.0f} MB, at {(forks() - before) / seconds:.0f} forks a "
               "second")


def with_children(what: str, pid: int, tools: NodeTools, has_target: bool) -> Row:
    """Over one round of the polls that come each minute. A child's shared libraries are the agent's too."""
    def runs() -> int:
        return len([call for call in tools.calls("") if call.startswith(("hccn_tool", "npu-smi", "msnpureport"))])

    def spent_s() -> tuple[float, float]:
        return sum(map(cpu_s, [pid, *libraries])), ended_children_cpu_s(pid)

    time.sleep(12)
    libraries = [child for child in children_of(pid) if "dcmi" in Path(f"/proc/{child}/comm").read_text()]
    before_s, runs_before = spent_s(), runs()
    time.sleep(ROUND_S)
    own, of_tools = ((after - before) / ROUND_S * 100 for before, after in zip(before_s, spent_s()))
    megabytes = memory_mb(pid) + sum(memory_mb(child, "RssAnon") for child in libraries)
    return Row(what, f"{own + of_tools:.2f}% of a core, of which {of_tools:.2f}% in {runs() - runs_before} runs of "
               f"tools; {megabytes:.0f} MB", "0.2%, 20 MB" * has_target,
               (own + of_tools <= 0.2 and megabytes <= 20) or not has_target)


def idle(folder: Path) -> Iterator[Row]:
    root = folder / "logs"
    for old in range(2000):
        log_path(root, 5_000_000 + old, "run/plog").write_text(record("INFO", 1, "ready"))
    no_tools = ["--plog-dir", str(root), "--hccn-tool", "/nonexistent", "--npu-smi", "/nonexistent"]
    with Cluster(folder) as cluster, sleepers(3000), running_job(root, "idle", RANKS):
        for library, what in ((True, "Idle agent with 16 devices and 16 ranks, its tools and children included"),
                              (False, "The same without the driver's library")):
            tools = NodeTools(folder / f"tools-{library}", devices=RANKS, library=library)
            agent = cluster.start_agent("node", "--plog-dir", root, *tools.agent_flags())
            yield with_children(what, agent.process.pid, tools, has_target=library)
            assert cluster.job("idle")["state"] == "running"
            agent.stop()

        agent = cluster.start_agent("node", *no_tools)
        with churn():
            yield at_rest("Without devices, on a node that forks much", agent.process.pid, 5)
        agent.stop()

        if subprocess.run([*NO_CONNECTOR, "true"], capture_output=True).returncode == 0:
            agent.command = [*NO_CONNECTOR, *cluster.agent_command("node", *no_tools)]
            agent.start()
            yield at_rest("Without devices or the process connector", agent.process.pid, 10)


class StormWriter:
    """Appends to a rank's plog, and rotates it as CANN does."""

    def __init__(self, root: Path, pid: int) -> None:
        self.root, self.pid, self.serial = root, pid, 0

    def write(self, text: bytes) -> None:
        with log_path(self.root, self.pid, serial=self.serial).open("ab") as file:
            file.write(text)
            if file.tell() > FULL_FILE_BYTES:
                self.serial += 1
                log_path(self.root, self.pid, serial=self.serial - 2).unlink(missing_ok=True)


def storm(folder: Path) -> Iterator[Row]:
    """One job repeats its wait blocks. A second into that, when the agent has most to send, another job has a fault."""
    root = folder / "logs"
    require("The storm", disk_mb=RANKS * 3 * FULL_FILE_BYTES / 1e6, folder=folder)
    block = Logs(folder / "sample", 2).files("debug/plog/*.log")[0].read_bytes()
    with (Webhook() as hook, Cluster(folder, "--webhook", hook.url) as cluster,
          running_job(root, "storm", RANKS) as pids, running_job(root, "victim", 1) as (victim,)):
        agent = cluster.start_agent("node", "--plog-dir", root).process.pid
        writers = [StormWriter(root, pid) for pid in pids]
        began_s, began_cpu_s, written, fault_s = time.monotonic(), cpu_s(agent), 0, 0.0
        while (elapsed_s := time.monotonic() - began_s) < STORM_S:
            text = block.replace(block.split(b"):")[1][:19], time.strftime("%F-%T").encode()) * 100
            for writer in writers:
                writer.write(text)
            written += len(text) * RANKS
            if elapsed_s > 1 and not fault_s:
                StormWriter(root, victim).write(record("ERROR", victim, FIRST_FAULT).encode())
                fault_s = time.monotonic()
            time.sleep(max(0, written / STORM_BYTES_PER_S - (time.monotonic() - began_s)))
        peak_mb, percent = memory_mb(agent, "VmHWM"), (cpu_s(agent) - began_cpu_s) / STORM_S * 100
        alert_s = hook.wait(job="victim").arrived_s - fault_s
        assert FIRST_FAULT in cluster.fdctl("report", "victim", "--json").stdout
    yield Row(f"Agent in a storm of {written / STORM_S / 1e6:.0f} MB/s of errors for a minute",
              f"{peak_mb:.0f} MB at the peak; {percent:.0f}% of a core", "48 MB", peak_mb < 48)
    yield Row("A first fault in that storm, from its line to the webhook", f"{alert_s:.2f} s", "1 s", alert_s < 1)
