"""From a fault to its alert's arrival at a webhook, under real daemons with default settings."""
import math
import os
import random
import resource
import shutil
import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from tests.bench.measure import Row
from tests.cluster import Cluster, wait_for
from tests.limits import require, signal_descendant
from tests.sim.live import SimulatedServers
from tests.webhook import Webhook

SERVERS, DEVICES = 2, 8
POLL_S = 5
OWN_LINES = (
    "PrintErrorInfoForDavinciTask:Aicore kernel execute failed, device_id={device}, stream_id=2, task_id=7, "
    "flip_num=0, fault kernel_name=Add_3, program id=4",
    "rtStreamSynchronize:ErrCode=507054, desc=[hbm Multi-bit ECC error]",
    "ReportHeartBreakProcV2:Device[{device}] lost heartbeat.",
)
LOST_LINE = ("[TaskExecStage][HeartbeatAbnormal]local rank [{informer}]: crimer rank [{lost}] status[LOST] "
             "by informer rank [{informer}]")

Delays = dict[str, float]


@dataclass
class Rank:
    server: int
    device: int
    pid: int
    plog: Path

    @property
    def node(self) -> str:
        return f"worker-{self.server}"

    @property
    def name(self) -> str:
        return f"{self.node} device-{self.device}"

    @property
    def hccl_id(self) -> str:
        return f"172.20.0.{21 + self.server}/{self.device}"

    def log(self, level: str, module: str, text: str) -> None:
        stamp = datetime.now().strftime("%F-%T.%f")
        with self.plog.open("a") as file:
            file.write(f"[{level}] {module}({self.pid},python3):{stamp[:-3]}.{stamp[-3:]} [task.cc:1] "
                       f"[{self.pid}]{text}\n")


@dataclass
class Trial:
    cluster: Cluster
    servers: SimulatedServers
    hook: Webhook
    job: str
    victim: Rank
    peer: Rank
    chance: random.Random

    def delay(self, since_s: float, culprit: str, **members: str) -> float:
        return self.hook.wait(job=self.job, devices=[culprit], **members).arrived_s - since_s


def own_line(trial: Trial) -> Delays:
    line = trial.chance.choice(OWN_LINES).format(device=trial.victim.device)
    since_s = time.monotonic()
    trial.victim.log("ERROR", "RUNTIME", line)
    return {"AI Core, ECC or chip error line": trial.delay(since_s, trial.victim.name)}


def lost_line(trial: Trial) -> Delays:
    # A rank that has only just logged is alive, and its loss a fault of the network.
    time.sleep(POLL_S)
    since_s = time.monotonic()
    trial.peer.log("INFO", "HCCL", LOST_LINE.format(informer=trial.peer.hccl_id, lost=trial.victim.hccl_id))
    return {"LOST line": trial.delay(since_s, trial.victim.name)}


def killed(trial: Trial) -> Delays:
    since_s = time.monotonic()
    signal_descendant(trial.victim.pid, trial.chance.choice((signal.SIGKILL, signal.SIGSEGV)))
    return {"Rank killed or crashed": trial.delay(since_s, trial.victim.name)}


def port_down(trial: Trial) -> Delays:
    def change(state: str) -> None:
        with (trial.servers.tools / trial.victim.node / f"{trial.victim.device}.link").open("a") as file:
            file.write(f"{int(time.time())} {state}\n")

    time.sleep(trial.chance.uniform(0, POLL_S))
    since_s = time.monotonic()
    change("DOWN")
    delays = {f"Port down, {verdict}": trial.delay(since_s, trial.victim.name, verdict=verdict)
              for verdict in ("suspected", "confirmed")}
    change("UP")
    trial.hook.wait(job=trial.job, status="resolved")
    return delays


def silent(trial: Trial) -> Delays:
    agent = trial.cluster.agents[trial.victim.node].process
    time.sleep(trial.chance.uniform(0, POLL_S))
    since_s = time.monotonic()
    agent.send_signal(signal.SIGSTOP)
    try:
        return {"Node silent": trial.delay(since_s, trial.victim.node)}
    finally:
        agent.send_signal(signal.SIGCONT)


# The window in seconds that each row's 99th percentile must lie in. A port's times are whole seconds.
TARGETS = {"AI Core, ECC or chip error line": (0, 0.3), "LOST line": (0, 1), "Rank killed or crashed": (0, 1),
           "Port down, suspected": (0, 15), "Port down, confirmed": (29, 35), "Node silent": (0, 30)}
SUDDEN_FAULTS = {own_line: 100, lost_line: 10, killed: 100}
LASTING_FAULTS = {port_down: 3, silent: 3}


def find_rank(servers: SimulatedServers, server: int, device: int) -> Rank:
    plogs = (servers.logs / f"worker-{server}").glob("process_log/run/plog/plog-*.log")
    plog = next(plog for plog in plogs if f"phydevId[{device}]" in plog.read_text())
    return Rank(server, device, int(plog.name.removeprefix("plog-").split("_")[0]), plog)


@contextmanager
def healthy_job(cluster: Cluster, servers: SimulatedServers, job: str) -> Iterator[None]:
    def is_training() -> bool:
        ready = [plog for plog in servers.logs.glob("*/process_log/run/plog/*.log") if "Key Info" in plog.read_text()]
        return len(ready) == SERVERS * DEVICES and (cluster.job(job) or {}).get("ranks") == SERVERS * DEVICES

    command = servers.command(job, "clean-end", "--warm-up", 3600, "--speed", 100, "--exec-timeout", 1836)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) as launcher:
        try:
            wait_for(is_training, f"{job} to start")
            yield
        finally:
            os.killpg(launcher.pid, signal.SIGTERM)
    wait_for(lambda: cluster.job(job)["state"] == "ended", f"{job} to end")
    for folder in servers.logs.glob("*/process_log/*"):
        shutil.rmtree(folder)


def measure(folder: Path, fault: Callable[[Trial], Delays], trials: int) -> list[Delays]:
    chance = random.Random(1)
    results = []
    with Webhook() as hook, Cluster(folder, "--webhook", hook.url) as cluster:
        servers = SimulatedServers(cluster, SERVERS, agent_flags=())
        wait_for(lambda: sum(device["port"] == "up" for node in cluster.json("nodes") for device in node["devices"])
                 == SERVERS * DEVICES, "the first poll of every port")
        for number in range(trials):
            job = f"job-{number}"
            with healthy_job(cluster, servers, job):
                server, device = chance.randrange(SERVERS), chance.randrange(DEVICES)
                victim, peer = find_rank(servers, server, device), find_rank(servers, server, (device + 1) % DEVICES)
                time.sleep(chance.uniform(0.2, 0.7))
                results.append(fault(Trial(cluster, servers, hook, job, victim, peer, chance)))
            assert len({post.body["id"] for post in hook.taken(job=job)}) == 1, [post.body for post in hook.posts]
    return results


def times_to_alert(folder: Path, faults: dict[Callable[[Trial], Delays], int]) -> Iterator[Row]:
    require("This benchmark", memory_mb=1000, processes=500)
    # The ranks that it crashes must leave no core files.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    for fault, trials in faults.items():
        results = measure(folder / fault.__name__, fault, trials)
        for what in results[0]:
            delays = sorted(result[what] for result in results)
            p99_s, (least_s, most_s) = delays[math.ceil(0.99 * trials) - 1], TARGETS[what]
            yield Row(f"{what}, to the webhook ({trials} trials)",
                      f"median {statistics.median(delays):.2f} s; 99th percentile {p99_s:.2f} s", f"{most_s} s",
                      least_s <= p99_s <= most_s)
