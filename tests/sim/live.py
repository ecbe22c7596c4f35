"""Simulated jobs under real daemons: one agent for each simulated server, each with its stand-in tools."""
import contextlib
import json
import os
import signal
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from tests.cluster import BUILD, PATIENCE_S, Cluster
from tests.sim.tools import NodeTools

FD_SIM = BUILD / "sim/fd-sim"


def written_scenarios() -> list[str]:
    """Those that leave their evidence in logs."""
    listed = subprocess.check_output([FD_SIM, "list"], text=True).splitlines()
    return [line.split()[1] for line in listed if "(run only)" not in line]


def simulate(folder: Path, scenario: str, *flags: object) -> Path:
    """Writes a job's collected logs into the folder, and returns that."""
    subprocess.run([FD_SIM, "write", scenario, "-o", folder, *map(str, flags)], check=True, capture_output=True)
    return folder


class SimulatedServers:
    """Starts the agents. `logs` is laid out as collected logs are, so `fdctl diag` reads it too."""

    def __init__(self, cluster: Cluster, count: int = 4, agent_flags: Sequence[str] = ("--link-interval=2",),
                 library: bool = False) -> None:
        self.count = count
        self.logs = cluster.folder / "logs"
        self.tools = cluster.folder / "tools"
        self.nodes = [NodeTools(self.tools / f"worker-{number}", number, library=library) for number in range(count)]
        for number, tools in enumerate(self.nodes):
            node = f"worker-{number}"
            # This machine's own logs have nothing to do with the simulated servers.
            cluster.start_agent(node, "--plog-dir", self.logs / node, *tools.agent_flags(), *agent_flags,
                                "--journal=none", "--messages=none", "--host-log-dir=none")

    def command(self, job: str, scenario: str, *flags: object) -> list[str]:
        words = [FD_SIM, "run", scenario, "--job", job, "--servers", self.count, "--output", self.logs,
                 "--tools", self.tools, *flags]
        return [str(word) for word in words]

    @contextlib.contextmanager
    def running(self, job: str, scenario: str, *flags: object) -> Iterator[None]:
        """Cancels the job at the end, as a scheduler does."""
        with subprocess.Popen(self.command(job, scenario, *flags), stdout=subprocess.DEVNULL,
                              start_new_session=True) as launcher:
            try:
                yield
            finally:
                os.killpg(launcher.pid, signal.SIGTERM)

    def run(self, job: str, scenario: str, *flags: object) -> dict[str, Any]:
        """Runs a job to its end, and returns what was planted in its first attempt."""
        done = subprocess.run(self.command(job, scenario, *flags), stdout=subprocess.PIPE, check=True,
                              timeout=PATIENCE_S)
        return json.loads(done.stdout)["attempts"][0]
