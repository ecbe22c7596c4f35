"""Consoles of progress bars and of errors, which fdctl diag reads and an agent follows."""
import io
import itertools
import json
import random
import string
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from tqdm import tqdm

from tests.bench.agent import FIRST_FAULT, log_path, record, running_job
from tests.bench.measure import Row, cpu_s, least_cost, memory_mb
from tests.cluster import PROGRAMS, Cluster
from tests.limits import require
from tests.webhook import Webhook

RANKS, STEPS_A_PIECE = 8, 250
FLOOD_BYTES_PER_S = 50e6
# CPUQuota of systemd/fd-agent.service.
QUOTA_PERCENT = 200
LAST_LINE = "RuntimeError: NPU out of memory. Tried to allocate 2.00 GiB"


def bars() -> Iterator[bytes]:
    """tqdm itself draws one epoch, with a line of the trainer's now and then."""
    screen, chance = io.StringIO(), random.Random(1)
    with tqdm(total=20_000, desc="Training", file=screen, mininterval=0, miniters=1, ncols=120) as bar:
        for step in range(bar.total):
            bar.set_postfix(loss=chance.uniform(1, 3), lr=chance.uniform(1e-5, 1e-4), refresh=False)
            bar.update()
            if step % 1000 == 999:
                bar.write(f"{{'loss': {chance.uniform(1, 3):.4f}, 'epoch': {step / bar.total:.2f}}}", file=screen)
    return itertools.repeat(screen.getvalue().encode())


def error_lines(lines_of: Callable[[int, int, datetime], str]) -> Iterator[bytes]:
    """Eight ranks log at each step, and a step takes a millisecond."""
    began = datetime.now()
    for first in itertools.count(0, STEPS_A_PIECE):
        yield "".join(lines_of(rank, step, began + timedelta(milliseconds=step))
                      for step in range(first, first + STEPS_A_PIECE) for rank in range(RANKS)).encode()


def retries() -> Iterator[bytes]:
    """CANN's lines and the script's own, with a time and a counter that go up."""
    def lines_of(rank: int, step: int, now: datetime) -> str:
        stamp, pid = f"{now:%F-%T}.{now.microsecond // 1000:03}.{step % 1000:03}", 7000 + rank
        return (f"[ERROR] RUNTIME({pid},python3):{stamp} [stream.cc:1509]{pid} GetError:Stream Synchronize failed, "
                f"stream_id=2, task_id={step % 65536}, retCode=0x91\n"
                f"[rank{rank}]: {now:%F %T},{now.microsecond // 1000:03} ERROR loader: could not fetch shard {step}, "
                "will try again\n")
    return error_lines(lines_of)


def tracebacks() -> Iterator[bytes]:
    def lines_of(rank: int, step: int, now: datetime) -> str:
        lines = [f"{now:%F %T},{now.microsecond // 1000:03} ERROR request {step} failed",
                 "Traceback (most recent call last):", '  File "/work/serve.py", line 71, in handle',
                 "    answer = model(batch)", "ValueError: the batch has no tokens"]
        return "".join(f"[rank{rank}]: {line}\n" for line in lines)
    return error_lines(lines_of)


def unlike_errors() -> Iterator[bytes]:
    """The worst case: each line has a word that no other has, so that each must be taken apart."""
    chance = random.Random(1)
    return error_lines(lambda rank, _, now: f"[rank{rank}]: {now:%F %T},000 ERROR loader: could not decode the "
                       f"sample {''.join(chance.choices(string.ascii_lowercase, k=12))} of the training set\n")


@dataclass
class Console:
    what: str
    pieces: Callable[[], Iterator[bytes]]
    megabytes: int
    least_speed: int = 0  # MB a CPU second; 0 where there is no target
    # Else the agent's fault is another job's: this one has failed already, or the agent is known to fall behind.
    ends_in_fault: bool = False

    def text(self) -> list[bytes]:
        pieces, size = [], 0
        for piece in self.pieces():
            pieces.append(piece)
            if (size := size + len(piece)) >= self.megabytes * 1e6:
                break
        return pieces


CONSOLES = [Console("tqdm bars, redrawn with carriage returns", bars, 500, 300, ends_in_fault=True),
            Console("ERROR lines that differ in times and counters", retries, 200, 50, ends_in_fault=True),
            Console("tracebacks, from each rank in turn", tracebacks, 200, 50),
            Console("ERROR lines of which no two have the same words", unlike_errors, 40)]


def read_offline(folder: Path, console: Console, text: list[bytes]) -> Row:
    file = folder / "logs/worker-0/train.log"
    file.parent.mkdir(parents=True)
    with file.open("wb") as output:
        output.writelines([*text, f"\n{LAST_LINE}\n".encode()])
    cost = least_cost(3, PROGRAMS / "fdctl", "diag", "-i", folder / "logs", "-o", folder)
    assert LAST_LINE in next(folder.rglob("diag_report.json")).read_text()
    speed = file.stat().st_size / 1e6 / cost.cpu_s
    file.unlink()
    return Row(f"`fdctl diag`, a console of {console.what}", f"{speed:.0f} MB a CPU second; {cost.peak_mb:.0f} MB",
               f"{console.least_speed} MB a CPU second" if console.least_speed else "", speed >= console.least_speed)


def follow_live(folder: Path, console: Console, text: list[bytes]) -> Row:
    root, file = folder / "plogs", folder / "train.log"
    with (file.open("ab", buffering=0) as output, Webhook() as hook, Cluster(folder, "--webhook", hook.url) as cluster,
          running_job(root, "flood", 1, console=output) as (pid,), running_job(root, "other", 1) as (other,)):
        agent = cluster.start_agent("node", "--plog-dir", root)
        agent.wait_for(lambda: cluster.job("flood"), "the job")
        began_s, began_cpu_s, written = time.monotonic(), cpu_s(agent.process.pid), 0
        for piece in text:
            written += output.write(piece)
            time.sleep(max(0, written / FLOOD_BYTES_PER_S - (time.monotonic() - began_s)))
        with (file if console.ends_in_fault else log_path(root, other)).open("a") as log:
            log.write("\n" + record("ERROR", pid if console.ends_in_fault else other, FIRST_FAULT))
        fault_s = time.monotonic()
        percent = (cpu_s(agent.process.pid) - began_cpu_s) / (fault_s - began_s) * 100
        alert = hook.wait(job="flood" if console.ends_in_fault else "other")
        assert FIRST_FAULT in json.dumps(alert.body), alert.body
        alert_s = alert.arrived_s - fault_s
        peak_mb = memory_mb(agent.process.pid, "VmHWM")
    file.unlink()
    return Row(f"An agent on that console at {written / 1e6 / (fault_s - began_s):.0f} MB/s; then a fault in "
               f"{'it' if console.ends_in_fault else 'another job'}",
               f"{percent:.0f}% of a core, {peak_mb:.0f} MB; the alert after {alert_s:.2f} s", f"{QUOTA_PERCENT}%; 1 s",
               percent <= QUOTA_PERCENT and alert_s <= 1)


def consoles(folder: Path) -> Iterator[Row]:
    for number, console in enumerate(CONSOLES):
        require("A console", disk_mb=console.megabytes, memory_mb=console.megabytes, folder=folder)
        text = console.text()
        yield read_offline(folder / f"offline-{number}", console, text)
        (folder / f"live-{number}").mkdir()
        yield follow_live(folder / f"live-{number}", console, text)
