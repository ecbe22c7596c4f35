"""Runs the benchmarks, or those that are named, and prints the rows of docs/dev/performance.md. Fails on a miss."""
import os
import platform
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from tests.bench import agent, alert, consoles, fleet, hangs, month, offline
from tests.bench.measure import Row
from tests.cluster import BUILD
from tests.limits import MachineTooSmall

BENCHMARKS: dict[str, Callable[[Path], Iterator[Row]]] = {
    "consoles": consoles.consoles,
    "verbose": offline.verbose_logs,
    "errors": offline.error_logs,
    "ranks": offline.many_ranks,
    "cores": offline.all_cores,
    "alerts": partial(alert.times_to_alert, faults=alert.SUDDEN_FAULTS),
    "late-alerts": partial(alert.times_to_alert, faults=alert.LASTING_FAULTS),
    "idle": agent.idle,
    "storm": agent.storm,
    "tls": fleet.secure,
    "fleet": fleet.largest,
    "month": month.month,
    "hangs": hangs.hangs,
    "slow": hangs.slow_ranks,
    "pauses": hangs.pauses,
    "sampling": hangs.sampling_cost,
    "watching": hangs.watching_cost,
    "hung-fleet": hangs.hung_fleet,
}


def describe_machine() -> str:
    processors = [line.split(":")[1].strip() for line in Path("/proc/cpuinfo").read_text().splitlines()
                  if line.startswith("model name")]
    memory_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
    return (f"{os.cpu_count()} cores of {processors[0] if processors else platform.machine()}, {memory_gb:.0f} GB, "
            f"Linux {platform.release().split('-')[0]}; load average {os.getloadavg()[0]:.1f} at the start.")


def rows_of(name: str) -> Iterator[Row]:
    """A benchmark that breaks down does not stop the others."""
    # Beside the build, since /tmp may be in memory, where a commit costs nothing.
    with tempfile.TemporaryDirectory(prefix="bench-", dir=BUILD) as folder:
        os.environ["ASCEND_FD_HOME_PATH"] = folder
        try:
            yield from BENCHMARKS[name](Path(folder).resolve())
        except MachineTooSmall as refusal:
            yield Row("The rest of this benchmark", f"not run: {refusal}", holds=False)
        except (AssertionError, OSError, ValueError):
            traceback.print_exc()
            yield Row("The rest of this benchmark", "broke down", holds=False)


def main(names: list[str]) -> int:
    if unknown := [name for name in names if name not in BENCHMARKS]:
        sys.exit(f"there is no benchmark {unknown[0]}; choose from: {' '.join(BENCHMARKS)}")
    print(describe_machine(), "", "| `ONLY=` | What | Measured | Target |", "|---|---|---|---|", sep="\n", flush=True)
    missed = False
    for name in names or BENCHMARKS:
        for row in rows_of(name):
            mark = "" if row.holds else " **missed**"
            print(f"| `{name}` | {row.what} | {row.measured} | {row.target}{mark} |", flush=True)
            missed |= not row.holds
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
