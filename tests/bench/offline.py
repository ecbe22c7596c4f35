"""fdctl diag on the simulator's logs of a job that hangs. A wrong verdict stops the benchmark."""
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

from tests.bench.measure import Cost, Row, median_cost
from tests.cluster import BUILD, PROGRAMS
from tests.limits import require
from tests.sim.live import FD_SIM

MOST_FOR_TENFOLD = 13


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

    def diagnose(self, runs: int) -> Cost:
        output = self.folder.with_suffix(".report")
        output.mkdir()
        cost = median_cost(runs, PROGRAMS / "fdctl", "diag", "-i", self.folder, "-o", output)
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
    logs = Logs(folder / "small", 2, filler_mb=150)
    counting, cost = median_cost(5, "wc", "-l", *logs.files()), logs.diagnose(5)
    ratio = cost.cpu_s / counting.cpu_s
    yield Row(f"`fdctl diag`, {logs.megabytes():.0f} MB of INFO plog",
              f"{ratio:.1f} times the CPU of `wc -l`; {logs.megabytes() / cost.cpu_s:,.0f} MB a CPU second",
              "10 times", ratio <= 10)
    yield tenfold("Ten times the log", cost, Logs(folder / "large", 2, filler_mb=1500).diagnose(3), most_growth_mb=3)


def error_logs(folder: Path) -> Iterator[Row]:
    """Every rank repeats its wait block, whose lines are the ones with most fields to read."""
    logs = Logs(folder / "logs", 2)
    files = logs.files("debug/plog/*.log")
    for file in files:
        block = file.read_bytes()
        file.write_bytes(block * (150 * 10**6 // len(files) // len(block)))
    cost = logs.diagnose(3)
    speed = logs.megabytes() / cost.cpu_s
    yield Row(f"`fdctl diag`, {logs.megabytes():.0f} MB of ERROR lines (wait blocks)",
              f"{speed:.0f} MB a CPU second; {cost.peak_mb:.0f} MB", "100 MB a CPU second", speed >= 100)


def many_ranks(folder: Path) -> Iterator[Row]:
    cost = Logs(folder / "small", 128).diagnose(5)
    yield Row("`fdctl diag`, 1,024 ranks, raw logs to report", f"{cost.cpu_s:.2f} s of CPU", "1 s", cost.cpu_s < 1)
    yield tenfold("Ten times the ranks", cost, Logs(folder / "large", 1280).diagnose(3))
