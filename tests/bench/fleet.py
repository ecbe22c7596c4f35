"""One aggregator under the agents of one huge job, in which a host hangs."""
import contextlib
import json
import signal
import statistics
import time
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from tests.bench.generator import PATIENCE_S, Generator
from tests.bench.measure import Row, core_percent, cpu_s, memory_mb
from tests.cluster import Cluster

JOB = "huge"
# Enough for the database to hold all the measurements that it keeps of a job, and so to be trimming them.
AGING_EVENTS = 900_000


class Trial:
    """Its methods are the stages of the job, in order."""

    def __init__(self, cluster: Cluster, generator: Generator, agents: int) -> None:
        self.cluster, self.generator, self.agents = cluster, generator, agents
        self.manner = ", over TLS" if cluster.trust_dir else ""
        self.culprits = generator.do("start")["culprits"].split(", ")
        for _ in range(AGING_EVENTS // (agents * 24)):
            generator.do("measure")
        generator.do("steady")

    @property
    def pid(self) -> int:
        return self.cluster.aggregator.process.pid

    def get(self, path: str) -> str:
        with urllib.request.urlopen(self.cluster.server + path, timeout=PATIENCE_S) as answer:
            return answer.read().decode()

    def counter(self, name: str) -> float:
        return float(self.get("/metrics").split(f"\nfaultd_{name} ")[1].split()[0])

    def is_right(self, outline: dict[str, Any]) -> bool:
        return (outline["verdict"], outline["devices"], outline["ranks"]) == ("confirmed", self.culprits,
                                                                              self.agents * 8)

    def report_s(self) -> float:
        began_s = time.monotonic()
        self.cluster.fdctl("report", JOB)
        return time.monotonic() - began_s

    def steady(self, seconds: float) -> Iterator[Row]:
        time.sleep(3)
        percent, megabytes = core_percent(self.pid, seconds), memory_mb(self.pid)
        yield Row(f"{self.agents:,} agents, {self.agents * 8:,} ranks, steady with metrics{self.manner}",
                  f"{percent:.0f}% of a core, {megabytes:.0f} MB", "25%, 512 MB", percent < 25 and megabytes < 512)

    def reports(self, when: str) -> Iterator[Row]:
        times_ms = [self.report_s() * 1000 for _ in range(7)]
        median_ms = statistics.median(times_ms)
        yield Row(f"`fdctl report` {when}", f"{median_ms:.0f} ms; slowest of seven {max(times_ms):.0f} ms", "200 ms",
                  median_ms < 200)

    def time_out(self) -> Iterator[Row]:
        before = self.generator.do("flood")
        began_s, began_cpu_s = time.monotonic(), cpu_s(self.pid)
        right_s, slowest_s, verdicts = None, 0.0, None
        with ThreadPoolExecutor() as pool:
            stored = pool.submit(lambda: (self.generator.do("timeout"), time.monotonic() - began_s))
            # Until the verdict is right and was made after the last event.
            while (asked_s := time.monotonic()) < began_s + PATIENCE_S:
                outline = json.loads(self.get(f"/api/v1/jobs/{JOB}"))
                slowest_s = max(slowest_s, time.monotonic() - asked_s)
                right_s = (right_s or time.monotonic() - began_s) if self.is_right(outline) else None
                if right_s and verdicts and self.counter("verdicts_total") > verdicts:
                    break
                if stored.done() and not verdicts:
                    verdicts = self.counter("verdicts_total")
                time.sleep(0.05)
        assert right_s, f"the culprits are {self.culprits}, and the job is {outline}"
        after, stored_s = stored.result()
        assert self.counter("events_total") >= after["events"] and not self.counter("events_damaged_total")
        assert self.cluster.json("report", JOB)["Verdict"]["gaps"] == []
        yield Row(f"All {self.agents * 8:,} ranks time out at once ({after['events'] - before['events']:,} events)",
                  f"right verdict after {right_s:.1f} s; all stored after {stored_s:.1f} s, none lost; "
                  f"{cpu_s(self.pid) - began_cpu_s:.1f} s of CPU; {memory_mb(self.pid, 'VmHWM'):.0f} MB; slowest API "
                  f"answer {slowest_s:.1f} s; {after['redials'] - before['redials']:,} redials",
                  "the verdict in 5 s", right_s < 5)

    def restart(self) -> Iterator[Row]:
        self.cluster.aggregator.stop(signal.SIGKILL)
        began_s = time.monotonic()
        self.cluster.start_aggregator()
        self.cluster.fdctl("report", JOB)
        serving_s = time.monotonic() - began_s
        self.generator.do("wait")
        back_s = time.monotonic() - began_s
        assert self.is_right(self.cluster.job(JOB)), self.cluster.job(JOB)
        yield Row(f"Restart after SIGKILL, {self.agents:,} agents{self.manner}",
                  f"serves the report after {serving_s:.1f} s; all agents back after {back_s:.0f} s", "10 s",
                  serving_s < 10)


@contextlib.contextmanager
def trial_of(folder: Path, agents: int, secure: bool = False) -> Iterator[Trial]:
    with Cluster(folder, secure=secure) as cluster, Generator(cluster, JOB, agents) as generator:
        yield Trial(cluster, generator, agents)


def plain(folder: Path) -> Iterator[Row]:
    with trial_of(folder, 4096) as trial:
        yield from trial.steady(15)
        yield from trial.reports("on the healthy job")
        yield from trial.time_out()
        yield from trial.reports("on the failed job")
        yield from trial.restart()


def secure(folder: Path) -> Iterator[Row]:
    with trial_of(folder, 4096, secure=True) as trial:
        yield from trial.steady(15)
        trial.generator.do("flood")
        trial.generator.do("timeout")
        yield from trial.restart()


def beyond(folder: Path, agents: int) -> Iterator[Row]:
    """No target applies at this size."""
    with trial_of(folder, agents) as trial:
        for stage in (trial.steady(15), trial.time_out(), trial.restart()):
            yield from (Row(row.what, row.measured) for row in stage)
