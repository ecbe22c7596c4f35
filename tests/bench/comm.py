"""CPU time and memory of fdctl comm on 64 ranks x 5,000 operators. Usage: comm.py FDCTL FOLDER"""
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.limits import require
from tests.profiles import Job

RUNS = 3
MOST_MB = 200
# What is measured, the export that it reads, its arguments, and the most CPU seconds that it may take.
CASES: list[tuple[str, str, list[str], float | None]] = [
    ("bottleneck", "db", ["-m", "communication_bottleneck"], 0.6),
    ("time and matrix, from databases", "db", ["-m", "all"], 3),
    ("time and matrix, from JSON", "text", ["-m", "all"], 4),
    ("slow_rank", "db", ["-m", "slow_rank"], None),
    ("verdict", "db", [], None),
]


def generate(folder: Path) -> None:
    print(f"Writing the profiles to {folder}, once", flush=True)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    require("This benchmark", disk_mb=600, folder=folder)
    job = Job(ranks=64, per_host=8, layers=5000, slow_host=(37,))
    job.write(folder / "db")
    job.write(folder / "text", ["summary_text"])
    (folder / "complete").touch()


def measure(command: list[str]) -> tuple[float, float]:
    """CPU seconds and peak megabytes. GNU time starts the command, so that this process's own memory is not counted."""
    with tempfile.TemporaryDirectory() as output:
        timed = ["/usr/bin/time", "-f", "%U %S %M", *command, *(["-o", output] if "-m" in command else [])]
        done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True)
    user, system, kilobytes = map(float, done.stderr.splitlines()[-1].split())
    return user + system, kilobytes * 1024 / 1e6


def main(fdctl: str, folder: Path) -> int:
    if not (folder / "complete").exists():
        generate(folder)
    print(f"Median of {RUNS} runs on {os.cpu_count()} cores")
    missed = False
    for name, export, arguments, most_s in CASES:
        runs = sorted(measure([fdctl, "comm", "-d", str(folder / export), *arguments]) for _ in range(RUNS))
        cpu_s, peak_mb = runs[RUNS // 2]
        over = peak_mb >= MOST_MB or (most_s is not None and cpu_s > most_s)
        goal = f"  goal {most_s} s" if most_s else ""
        print(f"{name:32} {cpu_s:5.2f} s CPU {peak_mb:4.0f} MB{goal}{'  MISSED' if over else ''}")
        missed |= over
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
