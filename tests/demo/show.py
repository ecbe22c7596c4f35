"""`make demo`: real daemons on loopback watch two simulated jobs. One hangs in silence, and one loses a port."""
import signal
import sys
import tempfile
from pathlib import Path

from tests.cluster import PATIENCE_S, Cluster, wait_for
from tests.sim.live import SimulatedServers

HUNG_JOB, HUNG_RANK = "llama-70b", 11
FAILED_JOB, CUT_OFF_RANK = "demo", 2
# An agent calls an outage a fault after 30 s of real time, so the ranks must wait longer than that.
EXEC_TIMEOUT_S = 36


def say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def show(cluster: Cluster, *arguments: str) -> None:
    say(f"\n$ fdctl {' '.join(arguments)}")
    print(cluster.fdctl(*arguments).stdout, end="", flush=True)


def silent_hang(folder: Path) -> None:
    with Cluster(folder) as cluster:
        say("Running an aggregator, 4 agents and 32 simulated ranks. Each of the two jobs takes a minute.")
        with SimulatedServers(cluster).running(HUNG_JOB, "silent-loader", "--culprit", HUNG_RANK, "--warm-up", 6,
                                               "--exec-timeout", 10 * PATIENCE_S):
            say(f"The data loader of rank {HUNG_RANK} will get stuck, and no log will say so.")
            wait_for(lambda: cluster.json("alerts"), "the alert", 2 * PATIENCE_S, pause_s=0.5)
            show(cluster, "report", HUNG_JOB)
            show(cluster, "stacks", HUNG_JOB)


def port_down(folder: Path) -> None:
    with Cluster(folder) as cluster:
        say("\nIn the second job a port will go down.")
        planted = SimulatedServers(cluster).run(FAILED_JOB, "port-down", "--culprit", CUT_OFF_RANK, "--exec-timeout",
                                                EXEC_TIMEOUT_S, "--awaited-ranks")
        say(f"The simulator took down the port of {planted['culprits'][0]}, and the job failed.")
        cluster.final_report(FAILED_JOB)
        show(cluster, "report", FAILED_JOB)


def main() -> None:
    # An exception stops the daemons and removes their folder; the signal's default action would not.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="faultd-demo-") as folder:
        silent_hang(Path(folder, "hang"))
        port_down(Path(folder, "port"))


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("Interrupted.")
