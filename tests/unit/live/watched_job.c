#include "tests/unit/live/watched_job.h"

#include <signal.h>

#include "agent/parse/progress/step_counter.h"
#include "agent/parse/stacks/stack_table.h"
#include "aggregator/live/agent_requests.h"

enum { DEVICES = 4, NODES = MOST_PLAYED_RANKS / DEVICES, HEARTBEAT_S = 5, READING_S = 15, SAMPLES = 300 };

PlayedJob played;

typedef struct {
    int64_t id, span_us, due_us;
} TakenRequest;

static TakenRequest taken[NODES][REQUEST_KINDS];
static StepCounter *console;
static const LogOrigin origin = {.job = "j", .pid = -1, .device = -1};
static int attempt, seconds_played, seconds_in_step;

static FleetNode *node_of(int rank) {
    g_autofree char *name = g_strdup_printf("n%d", rank / DEVICES);
    return nodes_admit(FLEET, name);
}

static void route(const Fd__Event *event, void *rank) {
    g_autoptr(Fd__Event) sent = event_copy(event);
    route_event(FLEET, node_of(GPOINTER_TO_INT(rank)), sent, rig_now_us);
}

static const char *process_of(int rank) {
    g_autofree char *name = g_strdup_printf("p%d.%d", rank, attempt);
    return g_intern_string(name);
}

void play_send(int rank, bool is_of_process, ProtobufCMessage *fact) {
    LogOrigin where = {.job = is_of_process ? "j" : NULL,
                       .process = is_of_process ? process_of(rank) : NULL,
                       .pid = is_of_process ? 5000 + rank : -1,
                       .device = rank % DEVICES};
    emit_fact((EventSink){route, GINT_TO_POINTER(rank)}, log_origin_event(&where, rig_now_us), fact);
}

static void start_ranks(void) {
    attempt++;
    for (int rank = 0; rank < played.ranks; rank++) {
        nodes_hear(FLEET, node_of(rank), "1", rig_now_us);
        Fd__ProcessStart start = FD__PROCESS_START__INIT;
        start.host_pid = 5000 + rank;
        start.world_rank = rank;
        play_send(rank, true, &start.base);
        Fd__Identity identity = FD__IDENTITY__INIT;
        identity.step = FD__IDENTITY__STEP__READY;
        identity.comm = "world";
        identity.rank = rank;
        identity.size = played.ranks;
        play_send(rank, true, &identity.base);
        played.rank[rank] = (PlayedRank){{SIM_IN_ALL_REDUCE}, .wait_share = 0.3};
    }
    live_rig_settle();
}

void play_start(int ranks) {
    rig_open();
    played = (PlayedJob){ranks, .step_format = "step %d loss 1.5\n", .deaf_node = -1};
    console = step_counter_new(&origin, (EventSink){route, NULL});
    start_ranks();
}

void play_end(void) {
    step_counter_free(console);
    live_rig_close();
}

static void end_ranks(void) {
    Fd__ProcessExit exit = FD__PROCESS_EXIT__INIT;
    exit.signal = SIGTERM;
    for (int rank = 0; rank < played.ranks; rank++)
        play_send(rank, true, &exit.base);
}

void play_restart(void) {
    end_ranks();
    rig_now_us += US_PER_S / 2;
    start_ranks();
}

void play_cancel(void) {
    end_ranks();
    played.step_s = 0;
    play_seconds(3);
}

static void add_stack(StackTable *table, Fd__ProcessStacks *process, const char *stack, unsigned count) {
    g_autoptr(Pool) scratch = pool_new();
    g_autofree char *dump = sim_spy_dump(stack, false);
    SpyReading reading = py_spy_read_dump(scratch, span_of(dump));
    g_array_index(reading.stacks, SeenStack, 0).count = count;
    if (count)
        stack_table_add_reading(table, process, &reading, NULL, NULL);
}

static Fd__ProcessStacks *add_process(StackTable *table, int rank, int pid, Fd__ProcessStacks facts) {
    Fd__ProcessStacks *process = stack_table_add_process(table, process_of(rank), pid);
    facts.base = process->base;
    facts.process = process->process;
    facts.has_host_pid = true;
    facts.host_pid = pid;
    facts.mount = facts.mount ?: process->mount;
    *process = facts;
    return process;
}

static void add_rank(StackTable *table, int rank, bool is_sampled) {
    const PlayedRank *played_rank = &played.rank[rank];
    Fd__ProcessStacks *process = add_process(table, rank, 5000 + rank, played_rank->facts);
    unsigned waits = (unsigned)(played_rank->wait_share * SAMPLES);
    if (is_sampled)
        add_stack(table, process, SIM_IN_ALL_REDUCE, waits);
    for (size_t i = 0; i < G_N_ELEMENTS(played_rank->stacks) && played_rank->stacks[i]; i++)
        add_stack(table, process, played_rank->stacks[i], is_sampled ? SAMPLES - waits : 1);
    if (played_rank->worker_stack) {
        Fd__ProcessStacks *worker = add_process(table, rank, 6000 + rank, played_rank->worker_facts);
        worker->is_loader_worker = true;
        add_stack(table, worker, played_rank->worker_stack, 1);
    }
}

static void answer(int first, Fd__Stacks__Purpose purpose, TakenRequest request) {
    g_autoptr(Pool) pool = pool_new();
    StackTable *table = stack_table_new(pool, purpose);
    for (int rank = first; rank < MIN(first + DEVICES, played.ranks); rank++)
        add_rank(table, rank, purpose == FD__STACKS__PURPOSE__SAMPLE);
    Fd__Stacks *stacks = stack_table_finish(table, request.id, request.span_us);
    for (size_t i = 0, rank = first; i < stacks->n_processes; rank += !stacks->processes[i++]->is_loader_worker)
        if (!stacks->processes[i]->is_loader_worker && stacks->processes[i]->n_stacks)
            stacks->stacks[stacks->processes[i]->stacks[0]]->call = played.rank[rank].call;
    play_send(first, true, &stacks->base);
}

static void act_as_agent(int first) {
    int node = first / DEVICES;
    nodes_hear(FLEET, node_of(first), "1", rig_now_us);
    g_autoptr(Pool) pool = pool_new();
    Fd__Ack ack = FD__ACK__INIT;
    if ((seconds_played + node) % HEARTBEAT_S == 0 && node != played.deaf_node)
        agent_requests_fill(node_of(first), &ack, pool, rig_now_us);
    for (size_t i = 0; i < ack.n_requests; i++) {
        const Fd__Request *request = ack.requests[i];
        if (request->id == taken[node][request->kind].id)
            continue;
        taken[node][request->kind] = (TakenRequest){request->id, request->span_us, rig_now_us + request->span_us};
        played.requests[request->kind] += node == 0;
    }
    for (int kind = 0; kind < FD__REQUEST__KIND__CHECK_DEVICES; kind++) {
        if (taken[node][kind].due_us && taken[node][kind].due_us <= rig_now_us) {
            taken[node][kind].due_us = 0;
            answer(first, kind, taken[node][kind]);
        }
    }
}

static void send_counters(int rank) {
    Fd__PortTraffic traffic = FD__PORT_TRAFFIC__INIT;
    traffic.roce_tx_packets = played.sends ? 1000000 : 3;
    Fd__NpuReading npu = FD__NPU_READING__INIT;
    npu.load_percent = played.computes ? 80 : 0;
    Fd__Metrics metrics = FD__METRICS__INIT;
    metrics.interval_us = READING_S * US_PER_S;
    metrics.traffic = &traffic;
    metrics.npu = &npu;
    play_send(rank, false, &metrics.base);
}

void play_print(const char *line) {
    step_counter_feed(console, span_of(line), false, rig_now_us);
}

// The aggregator's periodic work runs only every few seconds of a long wait, which costs less.
void play_seconds(int seconds) {
    for (int left = seconds; left > 0; left--) {
        rig_now_us += US_PER_S;
        seconds_played++;
        seconds_in_step = played.step_s ? seconds_in_step + 1 : 0;
        if (played.step_s && seconds_in_step >= played.step_s) {
            g_autofree char *line = g_strdup_printf(played.step_format, ++played.step);
            play_print(line);
            seconds_in_step = 0;
        }
        step_counter_flush(console, rig_now_us);
        for (int rank = 0; rank < played.ranks; rank++) {
            if (rank % DEVICES == 0)
                act_as_agent(rank);
            if (played.has_counters && rank >= played.unread_ranks &&
                (seconds_played + rank / DEVICES) % READING_S == 0)
                send_counters(rank);
        }
        if (left % HEARTBEAT_S == 1)
            live_rig_tick();
    }
}

const Report *played_report(void) {
    return job_named("j")->verdict.latest->report;
}

int play_until_finding(int most_s) {
    for (int seconds = 0, stride = 1; seconds < most_s; stride = seconds < 70 ? 1 : HEARTBEAT_S) {
        play_seconds(stride);
        seconds += stride;
        if (played_report()->findings->len)
            return seconds;
    }
    return -1;
}

const Finding *played_finding(void) {
    cr_assert_eq(played_report()->findings->len, 1, "%s", played_report()->summary);
    return played_report()->findings->pdata[0];
}

const Finding *played_warning(void) {
    EACH (const Finding, warning, played_report()->progress.warnings)
        if (!warning->tentative)
            return warning;
    return NULL;
}
