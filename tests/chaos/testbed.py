"""What a round runs on: the cluster that is disturbed, and an undisturbed reference that watches the same ranks."""
import contextlib
import os

from tests.chaos.load import Load
from tests.chaos.machine import Clock, Disk, Network
from tests.cluster import Cluster
from tests.sim.tools import NodeTools

NODES = ("worker-0", "worker-1")


def own_loopback_address():
    """While an aggregator is down, nobody else can take its port on this address."""
    high, middle, low = os.getpid().to_bytes(3, "big")
    return f"127.{high + 1}.{middle}.{low}"


class Testbed(contextlib.ExitStack):
    """`needs` names the parts to build: "network", "disks", "clock" and "tools"."""

    def __init__(self, folder, needs, secure):
        super().__init__()
        self.folder, self.needs, self.secure = folder, needs, secure
        self.logs = folder / "logs"

    def build(self):
        home = self.folder / "subject"
        self.network = Network() if "network" in self.needs else None
        self.clock = Clock(self.folder / "clock") if "clock" in self.needs else None
        if "disks" in self.needs:
            self.aggregator_disk = Disk(home / "aggregator")
            self.agent_disks = {node: Disk(home / f"agent-{node}") for node in NODES}
        self.tools = {node: NodeTools(self.folder / "tools" / node, number) for number, node in enumerate(NODES)}
        trust = ["--insecure"] if self.network and not self.secure else []
        self.subject = self.enter_context(Cluster(
            home, *trust, secure=self.secure, host=Network.FAR if self.network else own_loopback_address(),
            prefix=[word for part in (self.network, self.clock) if part for word in part.prefix]))
        self.reference = self.enter_context(Cluster(self.folder / "reference", host=own_loopback_address()))
        no_tools = [f"--{flag}={self.folder / 'missing'}" for flag in ("hccn-tool", "npu-smi", "hccn-conf")]
        for node in NODES:
            tools = [*self.tools[node].agent_flags(), "--tool-deadline=3"]
            self.subject.start_agent(node, "--plog-dir", self.logs / node, *trust,
                                     *(tools if "tools" in self.needs else no_tools))
            self.reference.start_agent(node, "--plog-dir", self.logs / node, *no_tools)
        self.loads = {node: Load(self.logs / node / "load") for node in NODES}
