"""`make demo`: real daemons on loopback watch a simulated job in which one port goes down."""
import signal
import sys
import tempfile

from tests.cluster import PATIENCE_S, Cluster
from tests.sim.live import SimulatedServers

JOB = "demo"
CULPRIT_RANK = 2
# An agent calls an outage a fault after 30 s of real time, so the ranks must wait longer than that.
EXEC_TIMEOUT_S = 36


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def main() -> None:
    # An exception stops the daemons and removes their folder; the signal's default action would not.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="faultd-demo-") as folder, Cluster(folder) as cluster:
        say("Running an aggregator, 4 agents and 32 simulated ranks. This takes a minute.")
        servers = SimulatedServers(cluster)
        planted = servers.run(JOB, "port-down", "--culprit", CULPRIT_RANK, "--exec-timeout", EXEC_TIMEOUT_S,
                              "--awaited-ranks")
        say(f"The simulator took down the port of {planted['culprits'][0]}, and the job failed.\n")
        say(f"$ fdctl report {JOB}")
        print(cluster.fdctl("report", JOB, "--wait", PATIENCE_S).stdout, end="", flush=True)


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("Interrupted.")
