"""Runs seeded chaos rounds side by side. Needs root. A failed round keeps its folder."""
import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

from tests.chaos.plan import Plan
from tests.limits import require

ROUND_DEADLINE_S = 400
ROUND_MB, ROUND_PROCESSES = 500, 200


class Outcome(NamedTuple):
    plan: Plan
    problems: list
    gaps: list = []
    events: int = 0

    def __str__(self):
        if self.problems:
            return "\n    ".join([f"FAILED {self.plan}", *self.problems,
                                  f"repeat it with: make chaos ARGS='--seed {self.plan.seed}'"])
        return "; gap stated: ".join([f"ok     {self.plan}, {self.events} events", *self.gaps])


def play(plan, folder):
    # The process connector exists only in the machine's first network namespace, and an agent runs the driver's tools
    # only in its first mount namespace. So a round leaves those only if it must.
    namespaces = [flag for flag, need in (("--mount", "disks"), ("--net", "network")) if need in plan.needs]
    # The group's leader is reaped last, so that its id cannot pass to a stranger before the group is killed.
    with (subprocess.Popen(["cat"], stdin=subprocess.PIPE, process_group=0) as leader,
          subprocess.Popen(["unshare", *namespaces, sys.executable, "-B", "-m", "tests.chaos.play", str(plan.seed),
                            folder], cwd=Path(__file__).parents[2], stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                           env={**os.environ, "ASCEND_FD_HOME_PATH": str(folder)}, text=True,
                           process_group=leader.pid) as player):
        try:
            output, errors = player.communicate(timeout=ROUND_DEADLINE_S)
        except subprocess.TimeoutExpired:
            output, errors = "", f"it took more than {ROUND_DEADLINE_S} s"
        finally:
            os.killpg(leader.pid, signal.SIGKILL)
    return Outcome(plan, **json.loads(output)) if output else Outcome(plan, [errors])


def run_round(seed):
    folder = Path(tempfile.mkdtemp(prefix=f"faultd-chaos-{seed}-"))
    outcome = play(Plan(seed), folder)
    if outcome.problems:
        outcome.problems.append(f"its files are in {folder}")
    else:
        shutil.rmtree(folder)
    return outcome


def pool_for(rounds):
    """To play so many side by side."""
    require(f"Playing {rounds} rounds at a time", memory_mb=rounds * ROUND_MB, processes=rounds * ROUND_PROCESSES)
    return ThreadPoolExecutor(rounds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=200, help="play seeds 0 to ROUNDS - 1 (200)")
    parser.add_argument("--seed", type=int, nargs="+", help="play these seeds instead")
    parser.add_argument("--jobs", type=int, default=3 * len(os.sched_getaffinity(0)),
                        help="rounds at a time (3 for each core)")
    arguments = parser.parse_args()
    outcomes = []
    pool = pool_for(arguments.jobs)
    try:
        for done in as_completed([pool.submit(run_round, seed) for seed in arguments.seed or range(arguments.rounds)]):
            outcomes.append(done.result())
            print(outcomes[-1], flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
    failed = sorted(outcome.plan.seed for outcome in outcomes if outcome.problems)
    with_gap = sum(bool(outcome.gaps) for outcome in outcomes if not outcome.problems)
    print(f"{len(outcomes)} rounds, {sum(outcome.events for outcome in outcomes)} events:",
          f"{len(outcomes) - with_gap - len(failed)} as undisturbed, {with_gap} with a stated gap,",
          f"{len(failed)} failed", *failed)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
