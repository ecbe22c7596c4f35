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
        say(f"Started fd-aggregator at {cluster.server}. Starting an fd-agent for each of 4 simulated servers.")
        servers = SimulatedServers(cluster)
        say(f"Running 32 stand-in ranks. A port goes down after 4 s, and they time out {EXEC_TIMEOUT_S} s later.")
        planted = servers.run(JOB, "port-down", "--culprit", CULPRIT_RANK, "--exec-timeout", EXEC_TIMEOUT_S,
                              "--awaited-ranks")
        say(f"The job has failed. The simulator took down the port of {planted['culprits'][0]}.\n")
        say(f"$ fdctl report {JOB}")
        print(cluster.fdctl("report", JOB, "--wait", PATIENCE_S).stdout, end="", flush=True)
    say("\nStopped the daemons and removed their files.")


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("Interrupted.")
