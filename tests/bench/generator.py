"""Drives fd-load, whose --help lists the commands."""
import json
import select
import subprocess
from typing import Any

from tests.cluster import BUILD, Cluster
from tests.limits import require

PATIENCE_S = 240
# For each agent: the aggregator's peak over TLS when every rank fails, and the generator's own script.
AGENT_MB = 0.7


class Generator:
    """The agents of one job."""

    def __init__(self, cluster: Cluster, job: str, servers: int, scenario: str = "host-hang", seed: int = 1,
                 **options: Any) -> None:
        require(f"A fleet of {servers:,} agents", memory_mb=servers * AGENT_MB, descriptors=servers + 100,
                disk_mb=servers / 4, folder=cluster.folder)
        command = [BUILD / "sim/fd-load", "--port", cluster.agent_port, "--job", job, "--servers", servers,
                   "--scenario", scenario, "--seed", seed]
        if cluster.trust_dir:
            command += ["--secret", cluster.trust_dir / "cluster.secret"]
        self.process = subprocess.Popen([str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                        text=True, **options)

    def __enter__(self) -> "Generator":
        return self

    def __exit__(self, *failure: object) -> None:
        self.process.kill()
        self.process.communicate()

    def do(self, command: str) -> dict[str, Any]:
        """Returns once every agent is connected and has had its events acknowledged."""
        assert self.process.stdout
        print(command, file=self.process.stdin, flush=True)
        if not select.select([self.process.stdout], [], [], PATIENCE_S)[0]:
            raise TimeoutError(f"the aggregator did not take `{command}` within {PATIENCE_S} s")
        return json.loads(self.process.stdout.readline())
