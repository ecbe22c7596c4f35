"""A small training job on gloo, in which one rank goes wrong on request. It runs under the real launchers."""
import argparse
import atexit
import ctypes
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("fault")
parser.add_argument("--culprit", type=int, default=3, help="-1 for every rank")
parser.add_argument("--steps", type=int, default=20)
parser.add_argument("--until", type=Path, help="train on until this file exists")
parser.add_argument("--log-root", help="set through os.environ")
parser.add_argument("--title", action="store_true", help="call setproctitle")
parser.add_argument("--launcher", choices=["torchrun", "spawn", "fork", "ray"], default="torchrun")
options = parser.parse_args()

import torch  # noqa: E402
import torch.distributed as dist  # noqa: E402
from plog import Plog  # noqa: E402

# After torch, as in a real script. On a loaded machine the agent can miss a rank that dies within a moment.
if options.fault == "import" and options.culprit in (-1, int(os.environ["RANK"])):
    import flash_spindle  # noqa: F401

FAULTY_STEP = 10
SPAWNED_RANKS = 2


def check_sample() -> None:
    raise ValueError("sample has 4097 tokens")


def raise_beside_a_thread() -> None:
    threading.Thread(target=time.sleep, args=(120,)).start()
    check_sample()


def raise_and_linger() -> None:
    atexit.register(time.sleep, 5)
    check_sample()


def catch() -> None:
    try:
        check_sample()
    except ValueError:
        traceback.print_exc()


def leave() -> None:
    dist.destroy_process_group()
    sys.exit(0)


def kill_loader_worker() -> None:
    class Samples(torch.utils.data.IterableDataset):
        def __iter__(self) -> Iterator[int]:
            yield 1
            os.kill(os.getpid(), signal.SIGKILL)

    list(torch.utils.data.DataLoader(Samples(), num_workers=1, multiprocessing_context="fork"))


def raise_in_first_attempt() -> None:
    if os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
        check_sample()


FAULTS: dict[str, Callable[[], object]] = {
    "raise": check_sample,
    "raise-and-clean-up": check_sample,
    "raise-and-linger": raise_and_linger,
    "raise-beside-a-thread": raise_beside_a_thread,
    "raise-once": raise_in_first_attempt,
    "catch": catch,
    "exit-0": leave,
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "segfault": lambda: ctypes.string_at(0),
    "loader": kill_loader_worker,
    "checkpoint": lambda: time.sleep(4),
}


def goes_on(step: int) -> bool:
    wanted = torch.tensor([step < options.steps or bool(options.until and not options.until.exists())], dtype=torch.int)
    dist.all_reduce(wanted, dist.ReduceOp.MAX)
    return bool(wanted)


def train(rank: int) -> None:
    step = 0
    while goes_on(step):
        step += 1
        if step == FAULTY_STEP and options.culprit in (-1, rank) and options.fault in FAULTS:
            FAULTS[options.fault]()
        if rank == 0:
            print(f"step {step} loss {1 / step:.3f}", flush=True)
        time.sleep(0.1)


def run_rank(rank: int, size: int, rendezvous: str = "env://") -> None:
    if options.title:
        import setproctitle
        setproctitle.setproctitle(f"trainer::rank{rank}")
    if options.log_root:
        os.environ["ASCEND_PROCESS_LOG_PATH"] = options.log_root
    store, _, _ = next(dist.rendezvous(rendezvous, rank, size))
    # torchrun keeps one store for all attempts, and gloo would dial the addresses of the attempt before.
    store = dist.PrefixStore(os.environ.get("TORCHELASTIC_RESTART_COUNT", "0"), store)
    dist.init_process_group("gloo", store=store, rank=rank, world_size=size)
    run = torch.tensor([time.time_ns() // 1000])
    dist.broadcast(run, 0)
    plog = Plog(rank, size, int(run))
    plog.join()
    if options.fault in ("raise-and-clean-up", "raise-and-linger"):
        try:
            train(rank)
        finally:
            dist.destroy_process_group()
            plog.destroy()
            time.sleep(5 if rank == options.culprit and options.fault == "raise-and-clean-up" else 0)
    else:
        train(rank)
        dist.destroy_process_group()
        plog.destroy()


def run_in_ray(rendezvous: str) -> None:
    import ray
    ray.init(num_cpus=SPAWNED_RANKS, include_dashboard=False, object_store_memory=80 << 20,
             _node_ip_address="127.0.0.1", _temp_dir=os.environ["RAY_TMPDIR"])

    @ray.remote(runtime_env={"env_vars": {"PYTHONPATH": str(Path(__file__).parent)}})
    class Trainer:
        def fit(self, rank: int) -> None:
            run_rank(rank, SPAWNED_RANKS, rendezvous)

    trainers = [Trainer.remote() for _ in range(SPAWNED_RANKS)]  # type: ignore[attr-defined]
    ray.get([trainer.fit.remote(rank) for rank, trainer in enumerate(trainers)])


if __name__ == "__main__":
    if options.launcher == "torchrun":
        run_rank(int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"]))
    elif options.launcher == "ray":
        run_in_ray(os.environ["RENDEZVOUS"])
    else:
        torch.multiprocessing.start_processes(run_rank, (SPAWNED_RANKS, os.environ["RENDEZVOUS"]), SPAWNED_RANKS,
                                              start_method=options.launcher)
