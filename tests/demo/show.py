"""`make demo`: real daemons on loopback watch two simulated jobs. One hangs in silence, and one loses a port."""
import contextlib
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
    print(f"\n$ fdctl {' '.join(arguments)}\n{cluster.fdctl(*arguments).stdout}", end="", flush=True)


def demonstrate(folder: Path) -> None:
    """The jobs run side by side, each in a cluster of its own."""
    with Cluster(folder / "hang") as hanging, Cluster(folder / "port") as failing, contextlib.ExitStack() as jobs:
        say("Running two simulated jobs of 32 ranks, each under 4 agents and an aggregator. This takes a minute.")
        jobs.enter_context(SimulatedServers(hanging).running(
            HUNG_JOB, "silent-loader", "--culprit", HUNG_RANK, "--warm-up", 6, "--exec-timeout", 10 * PATIENCE_S))
        say(f"In {HUNG_JOB}, the data loader of rank {HUNG_RANK} will get stuck, and no log will say so.")
        say(f"In {FAILED_JOB}, the port of worker-0 device-{CUT_OFF_RANK} will go down, and the job will fail.")
        SimulatedServers(failing).run(FAILED_JOB, "port-down", "--culprit", CUT_OFF_RANK, "--exec-timeout",
                                      EXEC_TIMEOUT_S, "--awaited-ranks")
        wait_for(lambda: hanging.json("alerts"), "the alert", pause_s=0.5)
        show(hanging, "report", HUNG_JOB)
        show(hanging, "stacks", HUNG_JOB)
        failing.final_report(FAILED_JOB)
        show(failing, "report", FAILED_JOB)


def main() -> None:
    # An exception stops the daemons and removes their folder; the signal's default action would not.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="faultd-demo-") as folder:
        demonstrate(Path(folder))


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("Interrupted.")
