#include "agent/collect/stacks/inspection.h"

#include "agent/collect/stacks/sources.h"
#include "agent/collect/stacks/thread_state.h"
#include "agent/parse/stacks/stack_table.h"
#include "common/each.h"
#include "common/frames.h"
#include "common/handle.h"
#include "common/limits.h"
#include "common/walltime.h"

enum {
    ROUNDS = 3,
    DUMPS_AT_ONCE = 4,
    // Of torn readings, for one process.
    MOST_RETRIES = 3,
    WORKERS_OF_RANK = 16,
    MOST_WORKERS = 64,
    // Up to eight ranks get twice as many.
    SAMPLES = 300,
    FEW_RANKS = 8,
};

#define LONGEST_DUMP_US (30 * US_PER_S)
#define LONGEST_GRACE_US (20 * US_PER_S)

// A rank, or a worker of its data loader.
typedef struct {
    Inspection *inspection;
    HostProcess *rank;
    int host_pid;
    uint64_t start_ticks;
    Fd__ProcessStacks *message;
    bool is_due, is_spared; // py-spy is not run on it again
    unsigned retries, dumps, dumps_with_gil;
    bool is_in_loader;
    int thread;
    unsigned states; // read so far
    ThreadState first_state;
} InspectedProcess;

struct Inspection {
    InspectionContext context;
    int64_t request, span_us;
    Fd__Stacks__Purpose purpose;
    LogOrigin *origin;
    Pool *pool;
    StackTable *table;
    Sources *sources;
    GPtrArray *processes; // InspectedProcess
    uv_timer_t *next, *deadline;
    uint64_t began_ms;
    unsigned round, running;
};

static bool is_sampling(const Inspection *inspection) {
    return inspection->purpose == FD__STACKS__PURPOSE__SAMPLE;
}

static InspectedProcess *add_process(Inspection *inspection, HostProcess *rank, const char *id, int host_pid,
                                     uint64_t start_ticks) {
    InspectedProcess *process = POOL_NEW(inspection->pool, InspectedProcess);
    *process = (InspectedProcess){inspection,
                                  process_ref(rank),
                                  host_pid,
                                  start_ticks,
                                  stack_table_add_process(inspection->table, id, host_pid),
                                  .is_due = true,
                                  .thread = -1};
    g_ptr_array_add(inspection->processes, process);
    return process;
}

// Another process may have got its pid.
static bool is_alive(const InspectedProcess *process) {
    ProcessStat stat;
    return process_read_stat(process->host_pid, &stat) && !stat.exiting && stat.start_ticks == process->start_ticks;
}

// Only what holds at every reading is reported.
static void read_state(InspectedProcess *process) {
    Fd__ProcessStacks *message = process->message;
    ThreadState now = thread_state_read(process->host_pid, process->thread), *first = &process->first_state;
    if (!process->states++) {
        *first = now;
        message->state = now.state;
        message->system_call = now.system_call;
        message->uses_npu_queue = process_uses_npu_queue(process->host_pid);
    }
    message->state = message->state == now.state ? now.state : FD__PROCESS_STACKS__STATE__CHANGING;
    message->system_call =
        message->system_call == now.system_call ? now.system_call : FD__PROCESS_STACKS__SYSTEM_CALL__OTHER;
    message->mount = EVENT_STRING(pool_string(process->inspection->pool, now.mount));
    message->wakes = now.wakes - MIN(first->wakes, now.wakes);
    message->read_bytes = now.read_bytes - MIN(first->read_bytes, now.read_bytes);
    message->written_bytes = now.written_bytes - MIN(first->written_bytes, now.written_bytes);
}

static Fd__Stack__Call look_up_source(const Fd__Frame *frame, void *user) {
    const InspectedProcess *process = user;
    return sources_call(process->inspection->sources, process->rank, frame);
}

static bool has_loader_frame(const SpyReading *reading) {
    EACH_IN_ARRAY (const SeenStack, stack, reading->stacks)
        for (unsigned i = 0; i < stack->depth; i++)
            if (frame_kind(stack->frames[i]) == FRAME_LOADER)
                return true;
    return false;
}

static void take_dump(InspectedProcess *process, const SpyReading *reading) {
    process->is_spared = reading->lack;
    process->is_due = reading->torn && process->retries++ < MOST_RETRIES;
    if (reading->stacks->len) {
        process->dumps_with_gil += reading->holds_gil;
        process->message->holds_gil = 2 * process->dumps_with_gil > ++process->dumps;
        process->is_in_loader = has_loader_frame(reading);
        process->states = reading->thread == process->thread ? process->states : 0;
        process->thread = reading->thread;
    }
    if (!process->is_due)
        read_state(process);
}

static void go_on(uv_timer_t *timer);

static void on_output(Span output, void *user) {
    InspectedProcess *process = user;
    Inspection *inspection = process->inspection;
    g_autoptr(Pool) scratch = pool_new();
    SpyReading reading = (is_sampling(inspection) ? py_spy_read_samples : py_spy_read_dump)(scratch, output);
    stack_table_add_reading(inspection->table, process->message, &reading, look_up_source, process);
    if (!is_sampling(inspection))
        take_dump(process, &reading);
    inspection->running--;
    timer_hasten(inspection->next, go_on, 0);
}

static void read_process(Inspection *inspection, InspectedProcess *process) {
    process->is_due = false;
    if (!is_alive(process))
        return;
    SpyRunner *runner = inspection->context.runner;
    SpyStart start = SPY_FAILED;
    if (is_sampling(inspection))
        start = spy_runner_sample(runner, process->host_pid, (int)MAX(inspection->span_us / US_PER_S, 1),
                                  inspection->processes->len > FEW_RANKS ? SAMPLES : 2 * SAMPLES, on_output, process);
    else if (!process->is_spared)
        start = spy_runner_dump(runner, process->host_pid, on_output, process);
    if (start == SPY_STARTED) {
        inspection->running++;
        return;
    }
    if (!process->message->lack)
        process->message->lack =
            start == SPY_MISSING ? FD__PROCESS_STACKS__LACK__NO_PY_SPY : FD__PROCESS_STACKS__LACK__UNREADABLE;
    if (!is_sampling(inspection))
        read_state(process);
}

static InspectedProcess *rank_in_loader(const Inspection *inspection, int host_pid) {
    EACH (InspectedProcess, process, inspection->processes)
        if (process->host_pid == host_pid && process->is_in_loader)
            return process;
    return NULL;
}

// A rank that waits for its loader shows only that. The cause is in one of its children, or in one of a fork server's.
static void add_loader_workers(Inspection *inspection) {
    bool is_wanted = false;
    EACH (const InspectedProcess, process, inspection->processes)
        is_wanted |= process->is_in_loader;
    g_autoptr(GArray) pids = is_wanted ? process_list_numbers("/proc", G_MAXUINT) : NULL;
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    unsigned most = inspection->processes->len + MOST_WORKERS;
    EACH_IN_ARRAY (const int, pid, pids) {
        ProcessStat stat, parent;
        if (inspection->processes->len == most || !process_read_stat(*pid, &stat) || stat.kernel_thread)
            continue;
        InspectedProcess *rank = rank_in_loader(inspection, stat.parent_pid);
        if (!rank && stat.forked && process_read_stat(stat.parent_pid, &parent))
            rank = rank_in_loader(inspection, parent.parent_pid);
        unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, rank));
        if (!rank || count == WORKERS_OF_RANK)
            continue;
        g_hash_table_insert(counts, rank, GUINT_TO_POINTER(count + 1));
        add_process(inspection, rank->rank, rank->message->process, *pid, stat.start_ticks)->message->is_loader_worker =
            true;
    }
}

static void finish(uv_timer_t *timer) {
    Inspection *inspection = timer->data;
    EACH (InspectedProcess, process, inspection->processes)
        if (!is_alive(process))
            stack_table_drop_process(inspection->table, process->message);
    Fd__Stacks *stacks = stack_table_finish(inspection->table, inspection->request, inspection->span_us);
    emit_fact(inspection->context.sink,
              log_origin_event(inspection->origin, g_get_real_time() + inspection->origin->zone_offset_us),
              &stacks->base);
    inspection->context.done(inspection, inspection->context.user);
}

static void begin_round(uv_timer_t *timer) {
    EACH (InspectedProcess, process, ((Inspection *)timer->data)->processes)
        process->is_due = true;
    go_on(timer);
}

// After the last round of the ranks comes one of their loaders' workers.
static void go_on(uv_timer_t *timer) {
    Inspection *inspection = timer->data;
    EACH (InspectedProcess, process, inspection->processes)
        if (process->is_due && (is_sampling(inspection) || inspection->running < DUMPS_AT_ONCE))
            read_process(inspection, process);
    if (inspection->running)
        return;
    if (is_sampling(inspection) || ++inspection->round > ROUNDS) {
        finish(timer);
    } else if (inspection->round == ROUNDS) {
        add_loader_workers(inspection);
        uv_timer_start(timer, go_on, 0, 0);
    } else {
        uint64_t due_ms =
            inspection->began_ms + inspection->round * (uint64_t)inspection->span_us / 1000 / (ROUNDS - 1);
        uv_timer_start(timer, begin_round, due_ms - MIN(due_ms, uv_now(timer->loop)), 0);
    }
}

Inspection *inspection_start(const InspectionContext *context, const Fd__Request *request, const GPtrArray *ranks) {
    Inspection *inspection = g_new(Inspection, 1);
    Fd__Stacks__Purpose purpose = (Fd__Stacks__Purpose)request->kind;
    LogOrigin origin = rank_origin(ranks->pdata[0]);
    Pool *pool = pool_new();
    *inspection = (Inspection){
        .context = *context,
        .request = request->id,
        .span_us = CLAMP(request->span_us, 0,
                         purpose == FD__STACKS__PURPOSE__SAMPLE ? LIMIT_SAMPLE_S * US_PER_S : LONGEST_DUMP_US),
        .purpose = purpose,
        .origin = log_origin_copy(&origin),
        .pool = pool,
        .table = stack_table_new(pool, purpose),
        .sources = sources_new(pool),
        .processes = pool_list(pool),
        .next = timer_new(context->loop, inspection),
        .deadline = timer_new(context->loop, inspection),
        .began_ms = uv_now(context->loop),
    };
    EACH (const TrackedRank, rank, ranks) {
        HostProcess *process = rank_process(rank);
        add_process(inspection, process, rank_record(rank)->id, process->host_pid, process->stat.start_ticks);
    }
    int64_t deadline_us = CLAMP(request->deadline_us, inspection->span_us, inspection->span_us + LONGEST_GRACE_US);
    uv_timer_start(inspection->deadline, finish, (uint64_t)deadline_us / 1000, 0);
    uv_timer_start(inspection->next, go_on, 0, 0);
    return inspection;
}

void inspection_free(Inspection *inspection) {
    EACH (InspectedProcess, process, inspection->processes) {
        spy_runner_forget(inspection->context.runner, process);
        process_unref(process->rank);
    }
    handle_close(inspection->next);
    handle_close(inspection->deadline);
    log_origin_free(inspection->origin);
    pool_free(inspection->pool);
    g_free(inspection);
}

bool inspection_overlaps(const Inspection *inspection, const Fd__Request *request) {
    if (is_sampling(inspection) != (request->kind == FD__REQUEST__KIND__SAMPLE_STACKS))
        return false;
    EACH (const InspectedProcess, process, inspection->processes)
        for (size_t i = 0; i < request->n_processes; i++)
            if (g_str_equal(process->message->process, request->processes[i]))
                return true;
    return false;
}
