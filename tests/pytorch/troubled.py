"""Drives a run of steady.py under torchrun: gives its ranks trouble, and watches what faultd says."""

import signal
import time
from typing import Any

from tests.cluster import free_ports, wait_for
from tests.limits import signal_descendant
from tests.pytorch.nodes import HERE, Nodes

RANKS = 4
# What a finding says of each trouble.
WORDS = {"loader": "waiting for its data loader", "lock": "waiting for a lock", "loop": "the job's own code",
         "stop": "stopped by a signal", "skip": "another collective", "storage": "blocked on the storage at"}


def line_of(trouble: str) -> int:
    lines = (HERE / "steady.py").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.endswith(f"  # {trouble}"))


class TroubledJob:
    def __init__(self, nodes: Nodes, name: str, *arguments: object, first: str = "") -> None:
        """`first` names a trouble's file that exists from the start. It waits for the ranks, since each takes a core
        while it imports PyTorch."""
        self.nodes, self.name = nodes, name
        self.folder = nodes.cluster.folder / name
        self.folder.mkdir()
        if first:
            (self.folder / first).touch()
        nodes.port = free_ports(1)[0]
        nodes.torchrun(self.folder, *arguments, run_id=name, script="steady.py")
        self.launchers = nodes.launchers[-2:]
        wait_for(lambda: nodes.cluster.job(name) and self.has_joined(), f"{name} to start", 240, 0.5)

    def progress(self) -> dict[str, Any]:
        return (self.nodes.cluster.job(self.name) or {}).get("progress") or {"state": None, "history": [], "step": 0}

    def verdict(self) -> dict[str, Any]:
        return self.nodes.cluster.json("report", self.name)["Verdict"]

    def has_joined(self) -> bool:
        return sum(process["device"] is not None for process in self.verdict()["processes"]) == RANKS

    def wait_for_pace(self, samples: int = 1) -> None:
        wait_for(lambda: (progress := self.progress())["state"] == "running" and len(progress["history"]) >= samples,
                 f"the steps of {self.name}", timeout_s=240, pause_s=0.5)

    def signal_rank(self, rank: int, how: signal.Signals) -> None:
        signal_descendant(self.verdict()["processes"][rank]["pid"], how)

    def begin(self, trouble: str, rank: int, text: object = "") -> float:
        """Returns the time, as the webhook counts it."""
        if trouble == "stop":
            self.signal_rank(rank, signal.SIGSTOP)
        else:
            (self.folder / f"{trouble}-{rank}").write_text(str(text))
        return time.monotonic()

    def end(self, trouble: str, rank: int) -> None:
        if trouble == "stop":
            self.signal_rank(rank, signal.SIGCONT)
        else:
            (self.folder / f"{trouble}-{rank}").unlink()

    def alerts(self, since_s: float = 0) -> list[Any]:
        """The posts that tell of a new or changed alert."""
        return [post for post in self.nodes.webhook.taken(job=self.name, status="firing") if post.arrived_s > since_s]

    def wait_for_alert(self, since_s: float, timeout_s: float = 90, **members: object) -> Any:
        return wait_for(lambda: [post for post in self.alerts(since_s) if members.items() <= post.body.items()],
                        f"an alert on {self.name}", timeout_s, pause_s=0.1)[0]

    def wait_until_clear(self) -> None:
        wait_for(lambda: all(alert["job"] != self.name for alert in self.nodes.cluster.json("alerts", "--firing")),
                 f"the alerts on {self.name} to clear", 240, 0.5)

    def cancel(self) -> None:
        for launcher in self.launchers:
            launcher.terminate()


def is_right(alert: dict[str, Any], trouble: str, rank: int) -> bool:
    """The rank, its device, the kind of trouble, and the line where it has one."""
    device = f"worker-{rank // 2} device-{rank % 2}"
    return ((alert["reason"], alert["rank"], alert["devices"]) == ("hung", rank, [device])
            and WORDS[trouble] in alert["summary"]
            and (trouble == "stop" or f"steady.py:{line_of(trouble)} in " in alert["summary"]))
