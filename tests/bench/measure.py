"""What the benchmarks share: a row of the table, and the use that a process makes of the machine."""
import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

# What still counts as level.
MOST_GROWTH = 1.15


@dataclass
class Row:
    what: str
    measured: str
    target: str = ""
    holds: bool = True


@dataclass(order=True)
class Cost:
    cpu_s: float
    peak_mb: float
    wall_s: float


def cost_of(*command: object) -> Cost:
    """Runs a command. GNU time starts it, so that this process's own memory is not counted."""
    began_s = time.monotonic()
    timed = subprocess.Popen(["/usr/bin/time", "-f", "%M", *map(str, command)], stdout=subprocess.DEVNULL,
                             stderr=subprocess.PIPE, text=True)
    assert timed.stderr
    errors = timed.stderr.read()
    _, status, usage = os.wait4(timed.pid, 0)
    assert status == 0, errors
    return Cost(usage.ru_utime + usage.ru_stime, int(errors.split()[-1]) * 1024 / 1e6, time.monotonic() - began_s)


def least_cost(runs: int, *command: object, one_core: bool = True) -> Cost:
    """Other work on the host only ever adds time. So does a second core that is a thread of the same processor."""
    pinned = ["taskset", "-c", min(os.sched_getaffinity(0))] if one_core else []
    return min(cost_of(*pinned, *command) for _ in range(runs))


def cpu_s(pid: int) -> float:
    """Of the living threads of a process, without its children."""
    return sum(int(stat.read_text().split()[0]) for stat in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9


def children_of(pid: int) -> list[int]:
    return [int(child) for file in Path(f"/proc/{pid}/task").glob("*/children") for child in file.read_text().split()]


def ended_children_cpu_s(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def core_percent(pid: int, seconds: float) -> float:
    """Waits that long."""
    before_s = cpu_s(pid)
    time.sleep(seconds)
    return (cpu_s(pid) - before_s) / seconds * 100


def memory_mb(pid: int, field: str = "VmRSS") -> float:
    """Resident now, shared libraries included; the field VmHWM gives the peak."""
    return int(Path(f"/proc/{pid}/status").read_text().split(f"{field}:")[1].split()[0]) * 1024 / 1e6
