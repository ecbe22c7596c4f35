"""Thirty days of jobs in a few minutes. libfaketime moves the clock of the aggregator and its agents."""
import os
import time
from collections.abc import Iterator
from pathlib import Path

from tests.bench.generator import Generator
from tests.bench.measure import MOST_GROWTH, Row, memory_mb
from tests.cluster import Cluster, wait_for

DAYS, KEPT_DAYS, SERVERS = 30, 7, 32
DAILY_SCENARIOS = ["clean-end", "host-hang", "ai-core-fault", "rank-killed", "out-of-memory", "count-differs"]


def run_day(cluster: Cluster, day: int, environment: dict[str, str]) -> None:
    """Every job has agents of its own, with new connections and spools."""
    for number, scenario in enumerate(DAILY_SCENARIOS, day * len(DAILY_SCENARIOS)):
        with Generator(cluster, f"job-{number}", SERVERS, scenario, number, env=environment) as generator:
            for command in ("start", "measure", "measure", "flood", "timeout", "exit"):
                generator.do(command)
    wait_for(lambda: cluster.job(f"job-{number}")["state"] == "ended", "the day's last job to end")


def month(folder: Path) -> Iterator[Row]:
    clock = folder / "clock"
    clock.write_text("+0d")
    environment = {**os.environ, "LD_PRELOAD": str(next(Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1"))),
                   "FAKETIME_TIMESTAMP_FILE": str(clock), "FAKETIME_CACHE_DURATION": "1",
                   "FAKETIME_DONT_FAKE_MONOTONIC": "1", "NO_FAKE_STAT": "1"}
    days = []
    with Cluster(folder, "--retention-days", KEPT_DAYS, env=environment) as cluster:
        pid = cluster.aggregator.process.pid
        for day in range(DAYS):
            run_day(cluster, day, environment)
            days.append((memory_mb(pid), len(os.listdir(f"/proc/{pid}/fd")),
                         (cluster.state_dir / "faultd.db").stat().st_size / 1e6))
            clock.with_suffix(".new").write_text(f"+{day + 1}d")
            clock.with_suffix(".new").replace(clock)
            time.sleep(0.1)
    earlier, later = ([max(values) for values in zip(*days[first:first + 10])] for first in (10, 20))
    yield Row(f"{DAYS} days, {DAYS * len(DAILY_SCENARIOS)} jobs of {SERVERS * 8} ranks, kept for {KEPT_DAYS} days: "
              "the most in days 11-20, then 21-30",
              "; ".join(f"{name} {first:.0f}, {second:.0f}{unit}" for name, first, second, unit in
                        zip(("memory", "descriptors", "database"), earlier, later, (" MB", "", " MB"))),
              "level", all(second <= first * MOST_GROWTH for first, second in zip(earlier, later)))
