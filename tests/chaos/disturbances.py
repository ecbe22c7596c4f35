"""What can go wrong in a round. Each function does its harm, lets it last, and undoes it."""
import contextlib
import glob
import os
import signal
import time
from pathlib import Path
from typing import Callable, NamedTuple

from tests import damage
from tests.chaos.audit import DAMAGED_AFTER_END, JOB
from tests.chaos.testbed import NODES


def outage_s(chance):
    """Mostly brief; now and then long enough for a node to count as silent, and for its jobs to be ended."""
    return chance.uniform(20, 45) if chance.random() < 0.2 else chance.uniform(2, 12)


@contextlib.contextmanager
def killed(daemon):
    assert daemon.stop(signal.SIGKILL) == -signal.SIGKILL, f"it had exited by itself:\n{daemon.log()}"
    yield
    daemon.start()


def kill_repeatedly(daemon, chance):
    """The pauses are short enough for some kills to fall into start-up and recovery."""
    for _ in range(chance.randint(1, 4)):
        with killed(daemon):
            time.sleep(chance.choice([0, chance.uniform(0, 1)]))
        time.sleep(chance.uniform(0, 1.5))


def kill_agent(testbed, chance):
    kill_repeatedly(testbed.subject.agents[chance.choice(NODES)], chance)


def kill_aggregator(testbed, chance):
    kill_repeatedly(testbed.subject.aggregator, chance)


def partition(testbed, chance):
    directions = chance.choice([["input"], ["output"], ["input", "output"]])
    with testbed.network.dropping(testbed.subject.agent_port, 100, directions):
        time.sleep(outage_s(chance))


def lose_packets(testbed, chance):
    with testbed.network.dropping(testbed.subject.agent_port, chance.randint(10, 60), ["input", "output"]):
        time.sleep(chance.uniform(4, 12))


def keep_full(disk, seconds):
    """Takes back whatever room the daemon frees."""
    for _ in range(int(seconds * 5)):
        disk.fill()
        time.sleep(0.2)
    disk.free()


def fill_agent_disk(testbed, chance):
    keep_full(testbed.agent_disks[chance.choice(NODES)], chance.uniform(3, 10))


def fill_aggregator_disk(testbed, chance):
    keep_full(testbed.aggregator_disk, outage_s(chance))


def step_clock(testbed, chance):
    testbed.clock.step(chance.choice([-1, 1]) * chance.choice([5, 90, 3600, 86400]))


def open_files(daemon):
    """None while another disturbance has killed it."""
    paths = set()
    for link in glob.glob(f"/proc/{daemon.process.pid}/fd/*"):
        with contextlib.suppress(FileNotFoundError):
            paths.add(Path(os.readlink(link)))
    return paths


def move_logs(testbed, chance):
    """Takes only files that both agents have found: no reader can see one that comes and goes before it looks."""
    with killed(testbed.subject.aggregator):
        time.sleep(chance.uniform(1, 4))
        for node in NODES:
            found = open_files(testbed.subject.agents[node]) & open_files(testbed.reference.agents[node])
            with testbed.loads[node].between_writes:
                for path in sorted(found & set(testbed.logs.glob("**/*.log"))):
                    if chance.random() < 0.5:
                        path.rename(f"{path}.1")
                    else:
                        path.unlink()
        time.sleep(chance.uniform(0, 2))


def hang_tool(testbed, chance):
    tools = testbed.tools[chance.choice(NODES)]
    hung = [f"{device}.hang" for device in chance.sample(range(8), chance.choice([1, 8]))]
    for name in hung:
        tools.set(name)
    time.sleep(chance.uniform(6, 12))
    for name in hung:
        tools.unset(name)
    assert tools.calls("-link"), "the agent never ran the tool"


def harm_database(*harms):
    def act(testbed, chance):
        with killed(testbed.subject.aggregator):
            chance.choice(harms)(testbed.subject.state_dir / "faultd.db", chance)
            time.sleep(chance.uniform(0, 3))
    return act


def change_block(path, chance):
    damage.change_value(path, chance, "parcels", "events", damage.evidence_of(JOB))
    if damage.has_report(path, JOB):
        path.with_name(DAMAGED_AFTER_END).touch()


def harm_spool(*harms):
    """The agent is often away for long enough that ranks end meanwhile."""
    def act(testbed, chance):
        node = chance.choice(NODES)
        with killed(testbed.subject.agents[node]):
            chance.choice(harms)(testbed.subject.folder / f"agent-{node}/spool.db", chance)
            time.sleep(chance.choice([0, chance.uniform(0, 6)]))
    return act


class Disturbance(NamedTuple):
    act: Callable
    targets: list  # two disturbances of a round have none in common
    needs: str = ""
    latest_onset_s: float = 5
    repeats_events: bool = False  # they count once


def of_database(*harms, repeats_events=False):
    return Disturbance(harm_database(*harms), ["aggregator", "aggregator's disk"], "", 11, repeats_events)


def of_spool(*harms):
    return Disturbance(harm_spool(*harms), ["agent", "agent's disk"], "", 9, True)


DISTURBANCES = {
    "kill-agent": Disturbance(kill_agent, ["agent"]),
    "kill-aggregator": Disturbance(kill_aggregator, ["aggregator"]),
    "partition": Disturbance(partition, ["network"], "network"),
    "packet-loss": Disturbance(lose_packets, ["network"], "network"),
    "agent-disk-full": Disturbance(fill_agent_disk, ["agent's disk"], "disks"),
    "aggregator-disk-full": Disturbance(fill_aggregator_disk, ["aggregator's disk"], "disks"),
    "clock-step": Disturbance(step_clock, ["clock"], "clock"),
    "logs-moved": Disturbance(move_logs, ["aggregator"]),
    "tool-hangs": Disturbance(hang_tool, ["tools"], "tools"),
    "database-emptied": of_database(damage.cut_to_nothing, damage.delete),
    "database-log-lost": of_database(damage.lose_log, damage.cut_log),
    "database-replaced": of_database(damage.overwrite_header),
    "block-changed": of_database(change_block, repeats_events=True),
    "spool-emptied": of_spool(damage.cut_to_nothing, damage.delete, damage.empty_folder),
    "spool-log-lost": of_spool(damage.lose_log, damage.cut_log),
}
