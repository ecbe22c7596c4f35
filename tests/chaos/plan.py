"""Turns a seed into a round. The scheduler is not seeded, so a repeated round is alike but not identical."""
import random

from tests.chaos.disturbances import DISTURBANCES

SCENARIOS = ["clean-end", "rank-killed", "host-hang", "host-hang-without-heartbeat", "ai-core-fault", "out-of-memory",
             "chip-failure", "path-broken", "count-differs", "wrong-operator", "deadlock", "late-for-init"]


def go_together(one, other):
    """A small disk needs a mount namespace, in which an agent runs no tool."""
    return not set(one.targets) & set(other.targets) and {one.needs, other.needs} != {"disks", "tools"}


class Plan:
    """Consecutive seeds take the disturbances in turn. Half of the rounds have a second one at the same time."""

    def __init__(self, seed):
        chance = random.Random(seed)
        self.seed = seed
        self.scenario = chance.choice(SCENARIOS)
        self.dialect = chance.choice(["G2", "G3"])
        self.secure = chance.random() < 0.3
        first = list(DISTURBANCES)[seed % len(DISTURBANCES)]
        others = [name for name, other in DISTURBANCES.items() if go_together(DISTURBANCES[first], other)]
        self.disturbances = [first, chance.choice(others)] if chance.random() < 0.5 else [first]
        self.repeats_events = any(DISTURBANCES[name].repeats_events for name in self.disturbances)
        # All that there was of a node can then be gone, so that nothing names it.
        self.loses_both_copies = {name.split("-")[0] for name in self.disturbances} in (
            {"spool", "database"}, {"spool", "block"})
        self.needs = {DISTURBANCES[name].needs for name in self.disturbances}

    def __str__(self):
        return f"seed {self.seed}: {' + '.join(self.disturbances)} in {self.scenario}{' with TLS' * self.secure}"
