"""Writes made-up profiles of a small training job, in each layout that fdctl comm reads.

The job repeats a layer: a framework call launches a kernel, then the ranks meet in a collective. Layers alternate
between a group for each host and one of all ranks. In a collective each rank sends to the next, over HCCS within a host
and over RDMA between hosts. Every host's clock is set differently.
"""
import csv
import json
import random
import sqlite3
from collections import defaultdict, namedtuple
from dataclasses import dataclass, field

MS = 1_000_000
BEGINNING = 1_771_000_000 * 10**9
GB_PER_S = {"HCCS": 24, "RDMA": 23}
CALL, KERNEL = "aten::linear", "aclnnLinear_MatMulV3"
TIMES = ["Elapse", "Transit", "Wait", "Synchronization", "Idle"]
STEP_COLUMNS = {"Computing": "computing", "Communication(Not Overlapped)": "communication_not_overlapped",
                "Communication": "communication", "Free": "free"}

Group = namedtuple("Group", "id role ranks")
# Moments of one layer on one rank: the call, the kernel, joining the collective, its transfer, and the end.
Layer = namedtuple("Layer", "step name group src dst link bytes called computes joins sends sent ends")


def group_key(group):
    high = low = 0
    for byte in group.id.encode():
        high, low = (high * 29 + byte) & 0xFFFFFFFF, (low * 131 + byte) & 0xFFFFFFFF
    return str(high << 32 | low)


@dataclass
class Job:
    ranks: int = 8
    per_host: int = 4
    layers: int = 24
    steps: int = 1
    seed: int = 7
    sizes: tuple = (36 << 20, 48 << 20)
    slow_host: tuple = ()  # ranks whose call takes 12 ms longer in every fifth layer
    slow_device: tuple = ()  # the same for the kernel
    link_speeds: dict = field(default_factory=dict)  # sender -> share of the usual bandwidth
    small_speed: float = 1  # the share for transfers under 16 MB
    stall: tuple = ()  # (sender, layer) of a transfer that stands still for 4.2 s
    overlap: bool = False  # the kernel runs on beside the collective, and cuts its bandwidth, in every third layer
    with_stack: bool = False
    host_name: str = "npu-host-{}"

    def __post_init__(self):
        everyone = list(range(self.ranks))
        self.world = Group("world", "default_group", everyone)
        self.hosts = [Group(f"host_{first}", "tp", everyone[first:first + self.per_host])
                      for first in range(0, self.ranks, self.per_host)]
        self.keys = {group.id: group_key(group) for group in [self.world, *self.hosts]}
        self.random = random.Random(self.seed)
        self.history = [[] for _ in everyone]
        for number in range(self.layers):
            for group in [self.world] if number % 2 else self.hosts:
                self.run_layer(number, group)

    def about(self, ns):
        return int(ns * self.random.uniform(0.98, 1.02))

    def overlaps(self, number):
        return self.overlap and number % 3 == 0

    def run_layer(self, number, group):
        size = self.sizes[number // 2 % len(self.sizes)]
        kind = "allReduce" if number % 4 < 2 else "allGather"
        name = f"hcom_{kind}__{self.keys[group.id][-3:]}_{number // 2}_1"
        delay = 12 * MS if number % 5 == 3 else 0
        starts = []
        for rank in group.ranks:
            called = self.history[rank][-1].ends + 10_000 if self.history[rank] else 0
            computes = called + self.about(90_000) + delay * (rank in self.slow_host)
            starts.append((called, computes, computes + self.about(400_000) + delay * (rank in self.slow_device)))
        sends = max(joins for _, _, joins in starts) + 10_000
        transfers = []
        for src, rank in enumerate(group.ranks):
            dst = (src + 1) % len(group.ranks)
            link = "HCCS" if group.ranks[dst] // self.per_host == rank // self.per_host else "RDMA"
            speed = GB_PER_S[link] * self.link_speeds.get(rank, 1) * (self.small_speed if size < 16e6 else 1)
            speed *= 0.3 if self.overlaps(number) else 1
            transfers.append((dst, link, sends + self.about(size / speed) + 4200 * MS * (self.stall == (rank, number))))
        ends = max(sent for _, _, sent in transfers) + 4_000
        for src, (rank, start, (dst, link, sent)) in enumerate(zip(group.ranks, starts, transfers)):
            self.history[rank].append(Layer(1 + number * self.steps // self.layers, name, group, src, dst, link, size,
                                            *start, sends, sent, ends))

    def write(self, folder, exports=("summary_db", "timeline_db"), layout="pytorch", only=None):
        """`exports` may also hold "summary_text" and "timeline_text". Returns the folder."""
        for rank in range(self.ranks) if only is None else only:
            writer = RankWriter(self, rank, folder, layout)
            for export in exports:
                getattr(writer, export)()
        return folder


def declare_two_stages(folder):
    """Makes the written profiles of eight ranks those of a pipeline with two stages."""
    sizes = {"tensor_model_parallel_size": 4, "data_parallel_size": 1, "pipeline_model_parallel_size": 2}
    for path in folder.glob("*/profiler_metadata.json"):
        path.write_text(json.dumps({**json.loads(path.read_text()), "distributed_args": sizes}))


def write_tables(path, tables):
    """`tables` maps "NAME(columns)" to rows."""
    db = sqlite3.connect(path)
    db.execute("PRAGMA synchronous = OFF")
    for declaration, rows in tables.items():
        db.execute(f"CREATE TABLE {declaration}")
        marks = ",".join("?" * (declaration.count(",") + 1))
        db.executemany(f"INSERT INTO {declaration.split('(')[0]} VALUES ({marks})", rows)
    db.commit()
    db.close()


def write_csv(path, rows):
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows(rows)


def times_ms(layer):
    sync = layer.sends - layer.joins - 2_000
    return [ns / MS for ns in (layer.ends - layer.joins, layer.sent - layer.sends, sync + layer.ends - layer.sent, sync,
                               2_000)]


def flows(layer):
    """Each type of link that the layer used, with its size, time and packets."""
    size, time = layer.bytes / 1e6, (layer.sent - layer.sends) / MS
    yield layer.link, size, time, [size, 1, time]
    if layer.link == "HCCS":
        yield "SDMA", size, time, None


def subtasks(layer):
    """(type, start, end, other end, bytes, link, whether it is an RDMA payload)"""
    awaited = (layer.src - 1) % len(layer.group.ranks)
    yield "Memcpy", layer.joins, layer.joins + 2_000, layer.src, layer.bytes, "ON_CHIP", False
    yield "Notify_Wait", layer.joins + 2_000, layer.sends, awaited, 0, "INVALID_TYPE", False
    if layer.link == "HCCS":
        yield "Memcpy", layer.sends, layer.sent, layer.dst, layer.bytes, "HCCS", False
    else:
        edges = [layer.sends, layer.sends + 500, layer.sends + 900, layer.sent - 900, layer.sent - 500, layer.sent]
        for index, kind in enumerate(["RDMASend", "RDMASend", "Notify_Wait", "RDMASend", "Notify_Wait"]):
            yield kind, edges[index], edges[index + 1], layer.dst, 4 if index else layer.bytes, "ROCE", not index
    yield "Notify_Wait", layer.sent, layer.ends, awaited, 0, "INVALID_TYPE", False


class RankWriter:
    def __init__(self, job, rank, folder, layout):
        self.job, self.rank, self.layers = job, rank, job.history[rank]
        self.host, self.device = divmod(rank, job.per_host)
        self.zero = BEGINNING + self.host * 37 * MS
        self.flat = layout != "pytorch"  # its summary database names no steps, and lists every operator's links
        self.msprof = layout == "msprof"
        if self.msprof:
            self.root = folder / f"PROF_{rank:06}_20260213162640000_abcdefgh"
            self.output, self.timeline_path = self.root / "analyze", self.root / "msprof_20260213162700.db"
            notes = {f"device_{self.device}/info.json.{self.device}": {"rank_id": -1, "hostUid": 900 + self.host}}
        else:
            self.root = folder / f"w{rank}_20260213162640000_ascend_{'ms' if self.flat else 'pt'}"
            self.output = self.root / "ASCEND_PROFILER_OUTPUT"
            self.timeline_path = self.output / f"ascend_{layout}_profiler_{rank}.db"
            groups = {group.id: {"group_name": group.role, "global_ranks": group.ranks}
                      for group in (job.world, job.hosts[self.host])}
            notes = {f"profiler_info_{rank}.json": {"config": {"common_config": {"with_stack": job.with_stack}}},
                     "profiler_metadata.json": {"parallel_group_info": groups}}
        self.output.mkdir(parents=True)
        for name, content in notes.items():
            (self.root / name).parent.mkdir(exist_ok=True)
            (self.root / name).write_text(json.dumps(content))

    def key(self, layer):
        return self.job.keys[layer.group.id]

    def kernel_ends(self, number):
        return self.layers[number].sent if self.job.overlaps(number) else self.layers[number].joins

    def cells(self):
        """(step, name, group, src, dst, link, size, time, operator)"""
        families = defaultdict(list)
        for layer in self.layers:
            family = layer.name if self.flat else layer.name.split("_")[1].lower()
            for dst, link, ns in ((layer.src, "LOCAL", 2_000), (layer.dst, layer.link, layer.sent - layer.sends)):
                families[f"step{layer.step}", family, self.key(layer), layer.src, dst, link].append(
                    (layer.bytes / 1e6, ns / MS, layer.name))
        for (step, family, *place), sent in families.items():
            if self.flat:
                yield step, family, *place, *sent[0]
                continue
            yield step, f"{family}-bottom1", *place, *min(sent, key=lambda one: one[0] / one[1])
            yield step, f"{family}-total", *place, sum(one[0] for one in sent), sum(one[1] for one in sent), ""

    def step_rows(self):
        for step in range(1, self.job.steps + 1):
            layers = [layer for layer in self.layers if layer.step == step]
            computing = sum(layer.joins - layer.computes for layer in layers)
            communicating = sum(layer.ends - layer.joins for layer in layers)
            free = layers[-1].ends - layers[0].called - computing - communicating
            yield [step] + [ns / 1000 for ns in (computing, communicating, communicating, free)]

    def summary_db(self):
        skip, step = (1, "") if self.flat else (0, "step, ")
        key = f"{step}hccl_op_name, group_name"
        named = [([f"step{layer.step}", layer.name, self.key(layer)][skip:], layer) for layer in self.layers]
        tables = {
            f"CommAnalyzerTime({key}, start_timestamp, elapse_time, transit_time, wait_time, synchronization_time, "
            "idle_time)": [[*name, (self.zero + layer.joins) / 1000, *times_ms(layer)] for name, layer in named],
            f"CommAnalyzerBandwidth({key}, transport_type, transit_size, transit_time, package_size, count, "
            "total_duration)": [[*name, *flow, *(packets or [0, 0, 0])]
                                for name, layer in named for *flow, packets in flows(layer)],
            f"CommAnalyzerMatrix({key}, src_rank TEXT, dst_rank TEXT, transport_type, transit_size, transit_time"
            f"{')' if self.flat else ', op_name)'}": [cell[1:-1] if self.flat else cell for cell in self.cells()],
        }
        if not self.flat:
            tables[f"StepTraceTime(step TEXT, {', '.join(STEP_COLUMNS.values())})"] = list(self.step_rows())
        write_tables(self.output / ("communication_analyzer.db" if self.flat else "analysis.db"), tables)

    def record(self, layer):
        links = {link: {"Transit Size(MB)": 0, "Transit Time(ms)": 0, "Bandwidth(GB/s)": 0, "Large Packet Ratio": 0,
                        "Size Distribution": {}} for link in ("RDMA", "HCCS", "PCIE", "SDMA", "SIO")}
        for link, size, time, packets in flows(layer):
            links[link].update({"Transit Size(MB)": size, "Transit Time(ms)": time,
                                "Bandwidth(GB/s)": round(size / time, 4), "Large Packet Ratio": float(size > 32),
                                "Size Distribution": {size: packets[1:]} if packets else {}})
        _, transit, wait, sync, _ = times = times_ms(layer)
        return {"Communication Bandwidth Info": links, "Communication Time Info": {
            "Start Timestamp(us)": (self.zero + layer.joins) / 1000,
            **{f"{name} Time(ms)": time for name, time in zip(TIMES, times)},
            "Wait Time Ratio": round(wait / (wait + transit), 4),
            "Synchronization Time Ratio": round(sync / (sync + transit), 4)}}

    def summary_text(self):
        def section(document, step):
            return document if self.msprof else document.setdefault(step, {"p2p": {}, "collective": {}})["collective"]

        records, matrix = {}, {}
        for layer in self.layers:
            section(records, f"step{layer.step}")[f"{layer.name}@{self.key(layer)}"] = self.record(layer)
        for step, name, key, src, dst, link, size, time, operator in self.cells():
            section(matrix, step).setdefault(f"{name}@{key}", {})[f"{src}-{dst}"] = {
                "Transport Type": link, "Transit Size(MB)": size, "Transit Time(ms)": time, "Op Name": operator}
        (self.output / "communication.json").write_text(json.dumps(records))
        (self.output / "communication_matrix.json").write_text(json.dumps(matrix))
        if not self.msprof:
            write_csv(self.output / "step_trace_time.csv", [["Step", *STEP_COLUMNS], *self.step_rows()])

    def timeline_text(self):
        def us(ns):
            return f"{ns // 1000}.{ns % 1000:03}"

        def event(name, thread, start, end, arguments):
            return {"name": name, "ph": "X", "pid": 5, "tid": thread, "ts": us(self.zero + start),
                    "dur": (end - start) / 1000, "args": arguments}

        kernels, events = [["Step Id", "Stream ID", "Name", "Start Time(us)", "Duration(us)"]], []
        for number, layer in enumerate(self.layers):
            for stream, name, start, end in ((2, KERNEL, layer.computes, self.kernel_ends(number)),
                                             ("N/A", layer.name, layer.joins, layer.ends)):
                kernels.append([layer.step, stream, name, us(self.zero + start) + "\t", us(end - start)])
            events += [event(kind, number % 2 * 2 + 1, start, end, {
                "src rank": layer.src, "dst rank": other, "size(Byte)": size, "link type": link,
                "transport type": "RDMA" if kind == "RDMASend" else "SDMA"})
                for kind, start, end, other, size, link, _ in subtasks(layer)]
            events.append(event(layer.name, number % 2 * 2, layer.joins, layer.ends, {}))
        events.append({"name": "process_name", "ph": "M", "pid": 5, "args": {"name": "Communication"}})
        write_csv(self.output / "kernel_details.csv", kernels)
        (self.output / "trace_view.json").write_text(json.dumps(events))

    def timeline_db(self, detailed=True):
        strings = defaultdict(lambda: len(strings))
        calls, apis, tasks, kernels, operators, parts, steps = [], [], [], [], [], [], {}

        def launch(name, start, end):
            """A framework call that is followed by a launch. Returns the id that connects them to their tasks."""
            connection = len(apis) + 1
            calls.append((self.zero + start, self.zero + end, connection, strings[name]))
            apis.append((self.zero + end + 2_000, self.zero + end + 6_000, 10000, connection, strings["launch"]))
            return connection

        def task(start, end, connection, kind, stream):
            tasks.append((self.zero + start, self.zero + end, connection, len(tasks), strings[kind], stream))
            return len(tasks) - 1

        for number, layer in enumerate(self.layers):
            steps.setdefault(layer.step, self.zero + layer.called)
            launch("aten::view", layer.called, layer.called + 3_000)
            connection = launch(CALL, layer.called + 10_000, layer.computes - 30_000)
            kernels.append((strings[KERNEL], task(layer.computes, self.kernel_ends(number), connection, "AI_CORE", 2)))
            connection = launch("c10d::collective_", layer.computes - 20_000, layer.computes - 10_000)
            operators.append((strings[layer.name], self.zero + layer.joins, self.zero + layer.ends, connection,
                              strings[layer.group.id], number, 3, layer.bytes // 2,
                              strings[layer.name.split("__")[0] + "_"]))
            for kind, start, end, other, size, link, payload in subtasks(layer):
                link_type = {"ON_CHIP": 0, "HCCS": 1, "ROCE": 3}.get(link, 65535)
                facts = (strings[kind], layer.src, other, size, link_type, kind == "RDMASend", payload)
                placeholder = (strings["N/A"], 4294967295, 4294967295, -1, 65534, 65534, 65534)
                parts.append((task(start, end, connection, "SDMA", 9), number, 0, 1,
                              *(facts if detailed else placeholder)))
        tables = {
            "STRING_IDS(id INTEGER PRIMARY KEY, value TEXT)": [(id, text) for text, id in strings.items()],
            "NPU_INFO(id, name)": [(self.device, "Ascend910B")],
            "HOST_INFO(hostUid TEXT, hostName)": [(900 + self.host, self.job.host_name.format(self.host))],
            "RANK_DEVICE_MAP(rankId, deviceId)": [(self.rank, self.device)],
            "STEP_TIME(id, startNs)": steps.items(),
            "ENUM_API_TYPE(id INTEGER PRIMARY KEY, name)": [(10000, "node")],
            "CANN_API(startNs INTEGER, endNs INTEGER, type INTEGER, connectionId INTEGER PRIMARY KEY, name)": apis,
            "TASK(startNs INTEGER, endNs, connectionId INTEGER, globalTaskId INTEGER, taskType, streamId)": tasks,
            "COMPUTE_TASK_INFO(name, globalTaskId INTEGER PRIMARY KEY)": kernels,
            "COMMUNICATION_OP(opName INTEGER, startNs, endNs, connectionId, groupName, opId INTEGER PRIMARY KEY, "
            "dataType, count, opType)": operators,
            "COMMUNICATION_TASK_INFO(globalTaskId INTEGER, opId, planeId, isMaster, taskType, srcRank, dstRank, size, "
            "linkType, transportType, rdmaType)": parts,
        }
        if not self.flat:
            tables["PYTORCH_API(startNs TEXT, endNs TEXT, connectionId INTEGER, name INTEGER)"] = calls
            tables["CONNECTION_IDS(id INTEGER, connectionId INTEGER)"] = [(api[3], api[3]) for api in apis]
        write_tables(self.timeline_path, tables)

    def level0_db(self):
        self.timeline_db(detailed=False)
