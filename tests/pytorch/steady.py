"""A job on gloo that trains until it is stopped. While the file TROUBLE-RANK exists in its folder, that rank has that
trouble. Tests find the line that a finding should name by the comment that ends it."""

import argparse
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
import torch.distributed as dist
from plog import Plog
from tqdm import tqdm

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--style", choices=["plain", "megatron", "tqdm", "vllm"], default="plain")
parser.add_argument("--step-s", type=float, default=0.2)
parser.add_argument("--pipeline", action="store_true", help="each rank is a stage, and rank 2 the heaviest")
parser.add_argument("--ddp", action="store_true", help="gradients are reduced inside the backward pass")
parser.add_argument("--compute", action="store_true", help="a third of each step is work for a core")
options = parser.parse_args()
RANK, SIZE = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
lock = threading.Lock()


def has(trouble: str) -> bool:
    return (options.folder / f"{trouble}-{RANK}").exists()


def read_shard(index: int) -> torch.Tensor:
    while has("loader"):
        time.sleep(1)  # loader
    if has("storage"):
        (options.folder / "mount/shard").exists()  # storage
    return torch.full((8,), float(index % 7))


class Shards(torch.utils.data.IterableDataset):
    def __iter__(self) -> Iterator[torch.Tensor]:
        return map(read_shard, range(sys.maxsize))


def hold_lock() -> None:
    while has("lock"):
        time.sleep(0.5)
    lock.release()


def update_cache() -> None:
    if has("lock"):
        lock.acquire()
        threading.Thread(target=hold_lock).start()
    with lock:  # lock
        pass


def pack_sequences() -> None:
    while has("loop"):
        # It spins only now and then, so that several such jobs fit on a small machine.
        time.sleep(0.02 + 0 * sum(range(100_000)))  # loop


def save_checkpoint() -> None:
    while has("checkpoint"):
        time.sleep(0.5)


def evaluate() -> None:
    while has("evaluation"):
        torch.ones(64, 64).matmul(torch.ones(64, 64)).sum().item()
        time.sleep(0.05)


def build_graph() -> None:
    while has("first-step"):
        time.sleep(0.5)


def augment() -> None:
    slower = options.folder / f"slower-{RANK}"
    if slower.exists():
        time.sleep(options.step_s * (float(slower.read_text() or 1) - 1))  # slower


def forward(model: torch.nn.Module, batch: torch.Tensor) -> torch.Tensor:
    until = time.thread_time() + options.compute * options.step_s / 3
    while time.thread_time() < until:
        pass
    time.sleep(options.step_s * (2 / 3 if options.compute else 1))
    return model(batch).sum()


def pass_through_stages(batch: torch.Tensor) -> None:
    if RANK > 0:
        dist.recv(batch, RANK - 1)
    time.sleep(options.step_s * (3 if RANK == 2 else 1))
    if RANK < SIZE - 1:
        dist.send(batch, RANK + 1)


def printer() -> Callable[[int, float], object]:
    if options.style == "tqdm":
        bar = tqdm(total=1_000_000, disable=RANK != 0)
        return lambda step, loss: bar.update()
    if RANK != (SIZE - 1 if options.style == "megatron" else 0):
        return lambda step, loss: None
    times = [time.monotonic()]

    def line(step: int, loss: float) -> str:
        times[:] = [times[-1], time.monotonic()]
        if options.style == "megatron":
            return (f" [{time.strftime('%F %T')}] iteration {step:8}/{1_000_000:8} | "
                    f"consumed samples: {step * 64:12} | "
                    f"elapsed time per iteration (ms): {(times[1] - times[0]) * 1000:.1f} | global batch size:    64 | "
                    f"lm loss: {loss:.6E} |")
        if options.style == "vllm":
            return (f"INFO {time.strftime('%m-%d %T')} [loggers.py:259] Engine 000: "
                    "Avg prompt throughput: 0.0 tokens/s, Avg generation throughput: 10.7 tokens/s, "
                    f"Running: {int(not has('idle'))} reqs, Waiting: 0 reqs")
        return f"step {step} loss {loss:.3f}"

    return lambda step, loss: print(line(step, loss), flush=True)


def train() -> None:
    model: torch.nn.Module = torch.nn.Linear(8, 1)
    if options.ddp:
        model = torch.nn.parallel.DistributedDataParallel(model)
    apart, report = dist.new_group(), printer()
    build_graph()
    loader = torch.utils.data.DataLoader(Shards(), num_workers=1, multiprocessing_context="fork")
    for step, batch in enumerate(loader, 1):
        update_cache()
        pack_sequences()
        augment()
        if options.pipeline:
            pass_through_stages(batch)
        elif has("skip"):
            dist.barrier(apart)  # skip
        else:
            forward(model, batch).backward()
        if not options.pipeline and not options.ddp:
            dist.all_reduce(batch)
        is_idle = has("idle")
        report(step, float("nan") if has("nan") else 1 / step)
        while is_idle and has("idle"):
            time.sleep(0.5)
        save_checkpoint()
        evaluate()


if __name__ == "__main__":
    dist.init_process_group("gloo")
    run = torch.tensor([time.time_ns() // 1000])
    dist.broadcast(run, 0)
    Plog(RANK, SIZE, int(run)).join()
    train()
