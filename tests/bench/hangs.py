"""Silent hangs and slow ranks, with default settings: under real torchrun and real py-spy, and in a simulated fleet."""
import os
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from tests.bench.agent import RANKS as NODE_RANKS, running_job
from tests.bench.generator import Generator
from tests.bench.measure import Row, core_percent, cpu_s, memory_mb
from tests.cluster import Cluster, wait_for
from tests.pytorch.nodes import nodes_in
from tests.pytorch.troubled import RANKS, TroubledJob, is_right
from tests.webhook import Webhook

TROUBLES = ("loader", "lock", "loop", "stop", "skip")
STYLES = ("plain", "megatron", "tqdm")
WRAPPINGS: list[list[str]] = [[], ["--ddp"]]
ROUNDS, PAUSE_S, FLEET_AGENTS = 4, 300, 4096


def trial(job: TroubledJob, trouble: str, rank: int, began_s: float) -> float | None:
    """How long the first alert took, if it is right."""
    try:
        post = job.wait_for_alert(began_s, max(began_s + 75 - time.monotonic(), 0))
    except TimeoutError:
        return None
    return post.arrived_s - began_s if is_right(post.body, trouble, rank) else None


def hangs(folder: Path) -> Iterator[Row]:
    """Five jobs side by side. One that has skipped a collective is replaced, and the others get their next trouble."""
    chance = random.Random(17)
    times: list[float | None] = []
    with nodes_in(folder, jobs=len(TROUBLES)) as nodes:
        nodes.start_agents()
        jobs: list[TroubledJob] = []
        for number in range(ROUNDS):
            while len(jobs) < len(TROUBLES):
                jobs.insert(0, TroubledJob(nodes, f"job-{number}-{len(jobs)}", "--style", chance.choice(STYLES),
                                           *chance.choice(WRAPPINGS)))
            for job in jobs:
                job.wait_for_pace()
            ranks = [chance.randrange(RANKS) for _ in jobs]
            began = []
            for job, trouble, rank in zip(jobs, TROUBLES, ranks):
                time.sleep(chance.uniform(0, 2))
                began.append(job.begin(trouble, rank))
            times += map(trial, jobs, TROUBLES, ranks, began)
            jobs.pop().cancel()
            for job, trouble, rank in zip(jobs, TROUBLES, ranks):
                job.end(trouble, rank)
            for job in jobs:
                job.wait_until_clear()
    right = [each for each in times if each and each <= 60]
    yield Row("Loader, lock, endless loop, SIGSTOP or skipped collective, on a random rank",
              f"right rank and line in {len(right)} of {len(times)}; median {statistics.median(right):.0f} s, slowest "
              f"{max(right):.0f} s", "19 of 20 within 60 s", len(right) >= len(times) - 1)


def slow_ranks(folder: Path) -> Iterator[Row]:
    cases = [(factor, target_s, each) for factor, target_s in [(1.25, 300), (3.0, 180)] for each in WRAPPINGS]
    with nodes_in(folder, jobs=len(cases)) as nodes:
        nodes.start_agents()
        jobs = [TroubledJob(nodes, f"job-{number}", *arguments) for number, (_, _, arguments) in enumerate(cases)]
        jobs[-1].wait_for_pace(6)
        began = [job.begin("slower", rank, factor) for rank, (job, (factor, _, _)) in enumerate(zip(jobs, cases))]
        for rank, (job, (factor, target_s, arguments)) in enumerate(zip(jobs, cases)):
            post = job.wait_for_alert(began[rank], 2 * target_s, rank=rank)
            took_s = post.arrived_s - began[rank]
            named = {each.body["rank"] for each in job.alerts()}
            is_named = " in augment." in post.body["summary"] and named <= {rank, None}
            yield Row(f"A rank takes {factor:g} times as long{', under DDP' if arguments else ''}",
                      f"named with its function after {took_s:.0f} s" if is_named else "misnamed", f"{target_s} s",
                      is_named and took_s <= target_s)


def pauses(folder: Path) -> Iterator[Row]:
    with nodes_in(folder, jobs=6) as nodes:
        nodes.start_agents()
        first_step = TroubledJob(nodes, "first-step", "--style", "tqdm", first="first-step-1")
        pipeline = TroubledJob(nodes, "pipeline", "--pipeline")
        paused = {"checkpoint": TroubledJob(nodes, "checkpoint"),
                  "evaluation": TroubledJob(nodes, "evaluation", "--ddp"),
                  "idle": TroubledJob(nodes, "idle", "--style", "vllm")}
        for job in paused.values():
            wait_for(lambda: job.progress()["state"] == "running", "its pace", pause_s=0.5)
        time.sleep(15)
        for trouble, job in paused.items():
            job.begin(trouble, 0)
        time.sleep(PAUSE_S - 60)
        nodes.cluster.fdctl("stacks", pipeline.name, "--sample", 60)
        states = ", ".join(f"{name} {job.progress()['state']}" for name, job in paused.items())
        first_step.end("first-step", 1)
        for trouble, job in paused.items():
            job.end(trouble, 0)
        time.sleep(20)
        count = len(nodes.alerts())
    yield Row("Five minutes of a checkpoint on one rank, an evaluation, a first step, an idle server, uneven stages",
              f"{count} alerts; shown as: {states}", "no alert", not count)


def sampling_cost(folder: Path) -> Iterator[Row]:
    """By the job's own step lines, in turns with and without py-spy. Its ranks compute, so they want the cores."""
    def mean_step_ms(begin: int) -> float:
        lines = console.read_text()[begin:].splitlines()[1:-1]
        return statistics.mean(float(line.split("(ms): ")[1].split()[0]) for line in lines if "(ms): " in line)

    with nodes_in(folder) as nodes:
        nodes.start_agents()
        job = TroubledJob(nodes, "sampled", "--style", "megatron", "--compute")
        job.wait_for_pace(2)
        console = nodes.console("worker-1")
        plain, sampled = [], []
        for _ in range(4):
            begin = console.stat().st_size
            time.sleep(20)
            plain.append(mean_step_ms(begin))
            asking = nodes.cluster.start_fdctl("stacks", job.name, "--sample", 25)
            time.sleep(5)
            begin = console.stat().st_size
            time.sleep(20)
            sampled.append(mean_step_ms(begin))
            assert asking.wait() == 0
    longer = 100 * (statistics.mean(sampled) / statistics.mean(plain) - 1)
    spread = 100 * (max(plain) / min(plain) - 1)
    yield Row("Step time while 4 ranks are sampled",
              f"{longer:+.2f}%, of {statistics.mean(plain):.0f} ms; turns without it differ by {spread:.1f}%",
              "under 1% longer", longer < 1)


def watching_cost(folder: Path) -> Iterator[Row]:
    """The same lines with and without a step in them, so that the difference is what following the steps costs."""
    percents = {}
    with Cluster(folder) as cluster:
        agent = cluster.start_agent("node", "--plog-dir", folder / "logs", "--hccn-tool", os.devnull,
                                    "--npu-smi", os.devnull)
        for word in ("item", "step"):
            script = f"import time\nfor n in range(1, 70): print('{word}', n, 'lr 0.1', flush=True); time.sleep(1)"
            environment = {"ASCEND_PROCESS_LOG_PATH": str(folder / "logs"), "FD_JOB_ID": word, "RANK": "0",
                           "TORCHELASTIC_RUN_ID": word}
            with running_job(folder / "logs", word, NODE_RANKS - 1), (folder / f"{word}.log").open("w") as console:
                with subprocess.Popen([sys.executable, "-c", script], env=environment, stdout=console,
                                      stderr=console) as rank:
                    time.sleep(10)
                    percents[word] = core_percent(agent.process.pid, 50)
                    assert bool(cluster.job(word)["progress"]) == (word == "step")
                    rank.kill()
    more = percents["step"] - percents["item"]
    yield Row(f"The agent of a healthy job of {NODE_RANKS} ranks that prints a step a second",
              f"{more:+.3f}% of a core, beside {percents['item']:.2f}%", "0.05% more", more <= 0.05)


def hung_fleet(folder: Path) -> Iterator[Row]:
    with (Webhook() as webhook, Cluster(folder, "--webhook", webhook.url) as cluster,
          Generator(cluster, "huge", FLEET_AGENTS, "silent-loader") as generator):
        culprits = generator.do("start")["culprits"].split(", ")
        generator.do("steady")
        time.sleep(40)
        pid = cluster.aggregator.process.pid
        began_s, began_cpu_s = time.monotonic(), cpu_s(pid)
        generator.do("hang")
        post = webhook.wait(180, status="firing")
        took_s, is_named = post.arrived_s - began_s, (post.body["reason"], post.body["devices"]) == ("hung", culprits)
        yield Row(f"{FLEET_AGENTS * 8:,} simulated ranks hang",
                  f"{'right' if is_named else 'wrong'} alert after {took_s:.0f} s; {cpu_s(pid) - began_cpu_s:.0f} s of "
                  f"CPU; {memory_mb(pid, 'VmHWM'):.0f} MB", "75 s", is_named and took_s <= 75)
