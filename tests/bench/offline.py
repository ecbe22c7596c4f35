"""fdctl diag on the simulator's logs of a job that hangs. A wrong verdict stops the benchmark."""
import json
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tests.bench.measure import MOST_GROWTH, Cost, Row, least_cost
from tests.cluster import BUILD, PROGRAMS
from tests.limits import require
from tests.sim.live import FD_SIM

MOST_FOR_TENFOLD = 13
CORE_SERVERS, BUSY_SHARE = 4, 0.8


class Logs:
    def __init__(self, folder: Path, servers: int, filler_mb: int = 0) -> None:
        self.folder = folder
        require(f"A job of {servers:,} servers", disk_mb=filler_mb + servers / 4, memory_mb=servers / 2, folder=BUILD)
        command = [FD_SIM, "write", "host-hang", "-o", folder, "--servers", servers,
                   "--filler-bytes", filler_mb * 10**6 // (8 * servers)]
        planted = subprocess.run([str(word) for word in command], stdout=subprocess.PIPE, check=True).stdout
        self.culprits = json.loads(planted)["attempts"][0]["culprits"]

    def files(self, pattern: str = "*.log") -> list[Path]:
        return sorted(self.folder.rglob(pattern))

    def megabytes(self) -> float:
        return sum(file.stat().st_size for file in self.files()) / 1e6

    def repeat_errors(self, megabytes: int) -> None:
        """Every rank repeats its wait block, whose lines are the ones with most fields to read."""
        files = self.files("debug/plog/*.log")
        for file in files:
            block = file.read_bytes()
            file.write_bytes(block * (megabytes * 10**6 // len(files) // len(block)))

    def pack(self) -> Path:
        archive = self.folder.with_suffix(".tgz")
        subprocess.run(["tar", "-I", "gzip -1", "-cf", archive, "-C", self.folder, "."], check=True)
        return archive

    def diagnose(self, runs: int, archive: Path | None = None, one_core: bool = True) -> Cost:
        output = self.folder.with_suffix(".report")
        output.mkdir(exist_ok=True)
        cost = least_cost(runs, PROGRAMS / "fdctl", "diag", "-i", archive or self.folder, "-o", output,
                          one_core=one_core)
        report = json.loads(next(output.rglob("diag_report.json")).read_text())
        assert report["Root_Cluster"]["root_cause_device"] == self.culprits, report["Verdict"]["summary"]
        return cost


def tenfold(what: str, small: Cost, large: Cost, most_growth_mb: float | None = None) -> Row:
    ratio = large.cpu_s / small.cpu_s
    level = most_growth_mb is None or large.peak_mb - small.peak_mb < most_growth_mb
    return Row(what, f"{ratio:.1f} times the CPU; {small.peak_mb:.0f} MB, then {large.peak_mb:.0f} MB",
               f"{MOST_FOR_TENFOLD} times{'; memory level' if most_growth_mb else ''}",
               ratio <= MOST_FOR_TENFOLD and level)


def verbose_logs(folder: Path) -> Iterator[Row]:
    logs = Logs(folder / "large", 2, filler_mb=1500)
    counting, cost = least_cost(5, "wc", "-l", *logs.files()), logs.diagnose(5)
    ratio = cost.cpu_s / counting.cpu_s
    yield Row(f"`fdctl diag`, {logs.megabytes():,.0f} MB of INFO plog",
              f"{ratio:.1f} times the CPU of `wc -l`; {logs.megabytes() / cost.cpu_s:,.0f} MB a CPU second",
              "3 times", ratio <= 3)
    small = Logs(folder / "small", 2, filler_mb=150).diagnose(5)
    yield tenfold("That against a tenth of the log", small, cost, most_growth_mb=3)


def error_logs(folder: Path) -> Iterator[Row]:
    logs = Logs(folder / "logs", 2)
    logs.repeat_errors(600)
    cost = logs.diagnose(3)
    speed = logs.megabytes() / cost.cpu_s
    yield Row(f"`fdctl diag`, {logs.megabytes():.0f} MB of ERROR plog (wait blocks)",
              f"{speed:.0f} MB a CPU second; {cost.peak_mb:.0f} MB", "150 MB a CPU second", speed >= 150)


def many_ranks(folder: Path) -> Iterator[Row]:
    cost = Logs(folder / "small", 128).diagnose(5)
    yield Row("`fdctl diag`, 1,024 ranks, raw logs to report", f"{cost.cpu_s:.2f} s of CPU", "0.35 s",
              cost.cpu_s <= 0.35)
    yield tenfold("Ten times the ranks", cost, Logs(folder / "large", 1280).diagnose(3))


def on_all_cores(what: str, small: Cost, large: Cost) -> Row:
    cores = min(len(os.sched_getaffinity(0)), CORE_SERVERS)
    busy = large.cpu_s / large.wall_s
    return Row(what, f"{busy:.1f} of {cores} cores busy; {small.peak_mb:.0f} MB, then {large.peak_mb:.0f} MB",
               "every core; memory level",
               busy >= BUSY_SHARE * cores and large.peak_mb <= MOST_GROWTH * small.peak_mb)


def all_cores(folder: Path) -> Iterator[Row]:
    """The smaller logs are long enough for every rank to have reached its cap of events."""
    folders, archives = [], []
    for megabytes in (500, 1500):
        logs = Logs(folder / str(megabytes), CORE_SERVERS)
        logs.repeat_errors(megabytes)
        folders.append(logs.diagnose(1, one_core=False))
        archives.append(logs.diagnose(1, logs.pack(), one_core=False))
    yield on_all_cores(f"`fdctl diag`, {CORE_SERVERS} servers with 500 MB of ERROR plog, then 1,500 MB", *folders)
    yield on_all_cores("The same in a `.tgz`", *archives)
