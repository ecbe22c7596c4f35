"""Plays one round and prints its outcome as JSON. run.py starts it, inside the namespaces that it needs."""
import json
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.chaos import load
from tests.chaos.audit import JOB, Audit
from tests.chaos.disturbances import DISTURBANCES
from tests.chaos.plan import Plan
from tests.chaos.testbed import NODES, Testbed
from tests.cluster import PATIENCE_S
from tests.sim.live import FD_SIM

# Longer than an agent's longest back-off, an unanswered dial and the end of a job together.
SETTLE_S = 90


def await_state(cluster, job, reached, what):
    deadline = time.monotonic() + SETTLE_S
    while True:
        listing = cluster.fdctl("jobs", "--json", status=None)
        if any(row["id"] == job and reached(row) for row in json.loads(listing.stdout or "[]")):
            return
        assert cluster.aggregator.process.poll() is None, f"the aggregator exited:\n{cluster.aggregator.log()}"
        assert time.monotonic() < deadline, f"{cluster.folder.name}: {job} never {what}: {listing.stdout}"
        time.sleep(1)


def disturb(testbed, plan, name):
    chance = random.Random(f"{plan.seed} {name}")
    time.sleep(chance.uniform(0, DISTURBANCES[name].latest_onset_s))
    DISTURBANCES[name].act(testbed, chance)


def run_job(testbed, plan):
    command = [FD_SIM, "run", plan.scenario, "--job", JOB, "--servers", len(NODES), "--output", testbed.logs,
               "--seed", plan.seed, "--dialect", plan.dialect, "--exec-timeout", 6, "--warm-up", 4, "--launcher-kills",
               "--rotate-bytes", 4000]
    subprocess.run([str(word) for word in command], capture_output=True, check=True, timeout=PATIENCE_S)


def play(testbed, plan):
    await_state(testbed.subject, load.JOB, lambda row: row["nodes"] == len(NODES), "started")
    with ThreadPoolExecutor() as pool:
        troubles = [pool.submit(disturb, testbed, plan, name) for name in plan.disturbances]
        run_job(testbed, plan)
        for trouble in troubles:
            trouble.result()
    # The load ends last, and spools keep their order: once its end has arrived, so has nearly everything else.
    for rank in testbed.loads.values():
        rank.stop()
    for cluster in testbed.reference, testbed.subject:
        nodes = 1 if plan.loses_both_copies else len(NODES)
        for job in load.JOB, JOB:
            await_state(cluster, job, lambda row: row["ending"] == "exited" and row["nodes"] >= nodes, "ended")
            cluster.final_report(job)
    return Audit(testbed, plan)


def main():
    plan = Plan(int(sys.argv[1]))
    with Testbed(Path(sys.argv[2]), plan.needs, plan.secure) as testbed:
        testbed.build()
        audit = play(testbed, plan)
        for cluster in (testbed.subject, testbed.reference) if audit.problems else ():
            for command in "report", "events":
                (cluster.folder / f"{command}.json").write_text(cluster.fdctl(command, JOB, "--json").stdout)
    print(json.dumps({"problems": audit.problems, "gaps": sorted(audit.gaps), "events": audit.events}))


if __name__ == "__main__":
    main()
