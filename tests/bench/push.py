"""`make bench-push`: from a fault event in the stand-in library to its alert at a webhook, with default settings."""
import argparse
import contextlib
import os
import random
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator

from tests.cluster import Cluster, wait_for
from tests.sim.live import SimulatedServers
from tests.webhook import Webhook

TARGET_S = 1
DEVICES = 8
HBM_ERROR = "80E01801"


@contextlib.contextmanager
def running_job(cluster: Cluster, servers: SimulatedServers) -> Iterator[None]:
    command = servers.command("job", "clean-end", "--warm-up", 3600, "--speed", 100)
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) as launcher:
        try:
            wait_for(lambda: all(device["state"] == "busy" for device in cluster.node("worker-0")["devices"]),
                     "the job to start")
            yield
        finally:
            os.killpg(launcher.pid, signal.SIGTERM)


def measure(with_job: bool, seed: int) -> list[float]:
    """One fault on each device of a new node, so that every alert is about another incident."""
    chance = random.Random(seed)
    delays = []
    with tempfile.TemporaryDirectory(prefix="faultd-bench-") as folder, Webhook() as hook, \
            Cluster(folder, "--webhook", hook.url) as cluster:
        servers = SimulatedServers(cluster, 2, agent_flags=(), library=True)
        tools = servers.nodes[0]
        wait_for(lambda: tools.calls("subscribed") and len(cluster.node("worker-0")["devices"]) == DEVICES, "the agent")
        with running_job(cluster, servers) if with_job else contextlib.nullcontext():
            for device in chance.sample(range(DEVICES), DEVICES):
                time.sleep(chance.uniform(0.2, 0.7))
                since_s = time.monotonic()
                tools.push(device, HBM_ERROR, "raised")
                name = f"worker-0 device-{device}"
                post = wait_for(lambda: next((post for post in hook.posts if name in post.body["devices"]), None), name)
                delays.append(post.arrived_s - since_s)
                tools.push(device, HBM_ERROR, "recovered")
    return delays


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3, help=f"of {DEVICES} faults each")
    rounds = parser.parse_args().rounds
    print(f"{'Pushed fault':24}{'trials':>7}{'median':>9}{'worst':>9}{'target':>9}")
    missed = False
    for row, with_job in ("On an idle device", False), ("Under a job", True):
        delays = [delay for seed in range(rounds) for delay in measure(with_job, seed)]
        missed = missed or max(delays) > TARGET_S
        print(f"{row:24}{len(delays):7}{statistics.median(delays):7.2f} s{max(delays):7.2f} s{TARGET_S:7} s",
              "MISSED" if max(delays) > TARGET_S else "")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
