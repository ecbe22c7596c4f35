"""One aggregator under the agents of one huge job, in which a host hangs."""
import contextlib
import itertools
import json
import signal
import ssl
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
# What a dashboard, a scheduler and Prometheus ask all the time, besides the job.
POLLED = ["/api/v1/jobs", "/api/v1/nodes/worker-0", "/api/v1/alerts", "/api/v1/fleet", "/metrics", "/healthz"]


class Trial:
    """Its methods are the stages of the job, in order."""

    def __init__(self, cluster: Cluster, generator: Generator, agents: int) -> None:
        self.cluster, self.generator, self.agents = cluster, generator, agents
        self.manner = ", over TLS" if cluster.trust_dir else ""
        self.slowest = (0.0, "")
        self.culprits = generator.do("start")["culprits"].split(", ")
        for _ in range(AGING_EVENTS // (agents * 24)):
            generator.do("measure")
        generator.do("steady")

    @property
    def pid(self) -> int:
        return self.cluster.aggregator.process.pid

    def get(self, path: str) -> str:
        request, context = urllib.request.Request(self.cluster.server + path), None
        if trust := self.cluster.trust_dir:
            request.add_header("Authorization", f"Bearer {(trust / 'admin.token').read_text().strip()}")
            context = ssl.create_default_context(cafile=trust / "ca.pem")
        asked_s = time.monotonic()
        with urllib.request.urlopen(request, timeout=PATIENCE_S, context=context) as answer:
            text = answer.read().decode()
        self.slowest = max(self.slowest, (time.monotonic() - asked_s, path))
        return text

    def serves(self) -> bool:
        with contextlib.suppress(OSError):
            return JOB in self.get("/api/v1/jobs")
        return False

    def counter(self, name: str) -> float:
        return float(self.get("/metrics").split(f"\nfaultd_{name} ")[1].split()[0])

    def is_right(self, outline: dict[str, Any]) -> bool:
        return (outline["verdict"], outline["devices"], outline["ranks"]) == ("confirmed", self.culprits,
                                                                              self.agents * 8)

    def report_s(self) -> float:
        began_s = time.monotonic()
        self.cluster.fdctl("report", JOB)
        return time.monotonic() - began_s

    def steady(self, most_percent: int, most_mb: int) -> Row:
        time.sleep(3)
        percent, megabytes = core_percent(self.pid, 30), memory_mb(self.pid)
        return Row(f"{self.agents:,} agents, {self.agents * 8:,} ranks, steady with metrics{self.manner}",
                   f"{percent:.0f}% of a core, {megabytes:,.0f} MB", f"{most_percent}%, {most_mb:,} MB",
                   percent <= most_percent and megabytes <= most_mb)

    def reports(self, when: str) -> Row:
        times_ms = [self.report_s() * 1000 for _ in range(7)]
        median_ms = statistics.median(times_ms)
        return Row(f"`fdctl report` {when}", f"{median_ms:.0f} ms; slowest of seven {max(times_ms):.0f} ms", "200 ms",
                   median_ms < 200)

    def time_out(self) -> Iterator[Row]:
        before = self.generator.do("flood")
        began_s, began_cpu_s = time.monotonic(), cpu_s(self.pid)
        right_s, verdicts, self.slowest = None, 0.0, (0.0, "")
        with ThreadPoolExecutor() as pool:
            stored = pool.submit(lambda: (self.generator.do("timeout"), time.monotonic() - began_s))
            # Until the verdict is right and was made after the last event.
            for path in itertools.cycle(POLLED):
                outline = json.loads(self.get(f"/api/v1/jobs/{JOB}"))
                right_s = (right_s or time.monotonic() - began_s) if self.is_right(outline) else None
                is_final = right_s and verdicts and self.counter("verdicts_total") > verdicts
                if is_final or time.monotonic() > began_s + PATIENCE_S:
                    break
                if stored.done() and not verdicts:
                    verdicts = self.counter("verdicts_total")
                self.get(path)
                time.sleep(0.05)
        slowest_s, slowest_path = self.slowest
        assert right_s, f"the culprits are {self.culprits}, and the job is {outline}"
        after, stored_s = stored.result()
        assert self.counter("events_total") >= after["events"] and not self.counter("events_damaged_total")
        peak_mb, spent_s = memory_mb(self.pid, "VmHWM"), cpu_s(self.pid) - began_cpu_s
        assert json.loads(self.get(f"/api/v1/jobs/{JOB}/report?brief=1"))["Verdict"]["gaps"] == []
        yield Row(f"All those ranks time out at once ({after['events'] - before['events']:,} events)",
                  f"right verdict after {right_s:.1f} s; all stored after {stored_s:.1f} s, none lost; "
                  f"{spent_s:.0f} s of CPU; {peak_mb:,.0f} MB; {after['redials'] - before['redials']:,} redials",
                  "the verdict in 10 s", right_s <= 10)
        yield Row("The slowest API answer meanwhile", f"{slowest_s:.2f} s (`{slowest_path}`)", "0.25 s",
                  slowest_s <= 0.25)

    def restart(self, has_target: bool = True) -> Row:
        self.cluster.aggregator.stop(signal.SIGKILL)
        began_s = time.monotonic()
        self.cluster.aggregator.start()
        while not self.serves():
            assert self.cluster.aggregator.process.poll() is None, self.cluster.aggregator.log()
            time.sleep(0.02)
        serving_s = time.monotonic() - began_s
        with ThreadPoolExecutor() as pool:
            back = pool.submit(lambda: (self.generator.do("wait"), time.monotonic() - began_s))
            report_s = serving_s + self.report_s()
        back_s = back.result()[1]
        assert self.is_right(self.cluster.job(JOB)), self.cluster.job(JOB)
        return Row("Restart after SIGKILL, with that job stored",
                   f"serves after {serving_s:.1f} s; all agents back after {back_s:.0f} s; that job's report after "
                   f"{report_s:.0f} s", "2 s; 15 s" * has_target, (serving_s <= 2 and back_s <= 15) or not has_target)


@contextlib.contextmanager
def trial_of(folder: Path, agents: int, secure: bool = False) -> Iterator[Trial]:
    with Cluster(folder, secure=secure) as cluster, Generator(cluster, JOB, agents) as generator:
        yield Trial(cluster, generator, agents)


def secure(folder: Path) -> Iterator[Row]:
    with trial_of(folder, 4096, secure=True) as trial:
        yield trial.steady(20, 400)
        yield trial.reports("on the healthy job")
        yield from trial.time_out()
        yield trial.reports("on the failed job")
        yield trial.restart()


def largest(folder: Path) -> Iterator[Row]:
    with trial_of(folder, 16384) as trial:
        yield trial.steady(60, 1500)
        yield from trial.time_out()
        yield trial.restart(has_target=False)
