#include "tests/bench/load/script.h"

#include "agent/parse/stacks/stack_table.h"
#include "common/event.h"
#include "common/source.h"
#include "tests/sim/silent_hangs.h"
#include "tests/unit/scenarios/evidence.h"

static LoadPhase phase_of(const Sim *sim, const Fd__Event *event) {
    int64_t since_fault_us = event->time_us - sim->options.epoch_us - sim->fault_us;
    if (event->fact_case == FD__EVENT__FACT_EXIT)
        return PHASE_EXIT;
    if (since_fault_us < 0)
        return PHASE_START;
    return since_fault_us < sim->options.exec_timeout_s * US_PER_S * 9 / 10 ? PHASE_FLOOD : PHASE_TIMEOUT;
}

void script_write(Script *script, const Sim *sim, SimServer *server, GPtrArray *ranks) {
    g_autoptr(GPtrArray) servers = g_ptr_array_new();
    g_ptr_array_add(servers, server);
    Sim part = *sim;
    part.servers = servers;
    part.ranks = part.log_owners = ranks;
    g_autoptr(GPtrArray) events = gather_evidence(&part, &(EvidenceOptions){.mode = EVIDENCE_LIVE, .feed = FEED_WHOLE});

    *script = (Script){.stacks = g_ptr_array_new(), .starts = event_array_new()};
    EACH (const SimRank, rank, sim->culprit_stack ? ranks : NULL)
        g_ptr_array_add(script->stacks, (void *)sim_hung_stack(sim, rank));
    EACH (Fd__Event, event, events) {
        Fd__Event sent = *event;
        sent.node = NULL;
        g_queue_push_tail(&script->phases[phase_of(sim, event)], event_pack(&sent));
        if (event->fact_case == FD__EVENT__FACT_START) {
            sent.device = ((SimRank *)ranks->pdata[script->starts->len])->device;
            g_ptr_array_add(script->starts, event_copy(&sent));
        }
    }
}

GBytes *script_reading(const Script *script, unsigned rank, Reading reading, bool is_hung, int64_t time_us) {
    Fd__CpuUse cpu = FD__CPU_USE__INIT;
    cpu.used_percent = (float)g_random_double_range(80, 400);
    cpu.waiting_percent = (float)g_random_double_range(0, 2);
    cpu.throttled_percent = 0;
    Fd__NpuReading npu = FD__NPU_READING__INIT;
    npu.clock_mhz = npu.rated_mhz = 1800;
    npu.load_percent = is_hung ? 0 : g_random_int_range(60, 100);
    npu.temperature_c = g_random_int_range(55, 70);
    Fd__PortTraffic traffic = FD__PORT_TRAFFIC__INIT;
    traffic.rx_frames = traffic.roce_tx_packets = is_hung ? 0 : g_random_int_range(20000000, 30000000);
    traffic.rx_pfc_frames = g_random_int_range(0, 50);

    Fd__Metrics metrics = FD__METRICS__INIT;
    metrics.interval_us = reading == READING_NPU ? 0 : READING_INTERVAL_S * US_PER_S;
    metrics.cpu = reading == READING_CPU ? &cpu : NULL;
    metrics.npu = reading == READING_NPU ? &npu : NULL;
    metrics.traffic = reading == READING_TRAFFIC ? &traffic : NULL;

    const Fd__Event *start = script->starts->pdata[rank];
    Fd__Event of_device = FD__EVENT__INIT;
    of_device.device = start->device;
    of_device.source = SOURCE_NPU_INFO;
    Fd__Event event = reading == READING_CPU ? *start : of_device;
    event.time_us = event.wall_us = time_us;
    event.fact_case = FD__EVENT__FACT_METRICS;
    event.metrics = &metrics;
    return event_pack(&event);
}

GBytes *script_step(const Script *script, int64_t time_us) {
    Fd__Progress progress = FD__PROGRESS__INIT;
    progress.has_source = progress.has_series = progress.has_step = progress.has_step_us = progress.has_line_gap_us =
        true;
    progress.source = FD__PROGRESS__SOURCE__FRAMEWORK;
    progress.series = 1;
    progress.step = time_us / US_PER_S % 1000000;
    progress.step_us = progress.line_gap_us = US_PER_S;
    Fd__Event event = *(const Fd__Event *)script->starts->pdata[0];
    event.time_us = event.wall_us = time_us;
    event.fact_case = FD__EVENT__FACT_PROGRESS;
    event.progress = &progress;
    return event_pack(&event);
}

// Parsed once for each different stack, as the generator stands in for thousands of nodes.
static const SpyReading *deep_reading(const char *stack) {
    enum { OUTER_FRAMES = 50 };
    static Pool *pool;
    static GHashTable *known;
    pool = pool ?: pool_new();
    known = known ?: pool_table(pool);
    if (!g_hash_table_contains(known, stack)) {
        g_autoptr(GString) deep = g_string_new(stack);
        for (int i = 0; i < OUTER_FRAMES; i++)
            g_string_append_printf(deep, ";run_layer_%d /env/lib/python3.10/site-packages/trainer/core/layers_%d.py:%d",
                                   i, i, 100 + i);
        g_autofree char *dump = sim_spy_dump(deep->str, false);
        g_hash_table_insert(known, (void *)stack,
                            pool_copy(pool, (SpyReading[]){py_spy_read_dump(pool, span_of(dump))}, sizeof(SpyReading)));
    }
    return g_hash_table_lookup(known, stack);
}

GBytes *script_stacks(const Script *script, int64_t request, int64_t span_us) {
    g_autoptr(Pool) pool = pool_new();
    StackTable *table = stack_table_new(pool, FD__STACKS__PURPOSE__STALL);
    for (unsigned rank = 0; rank < script->stacks->len; rank++) {
        const Fd__Event *start = script->starts->pdata[rank];
        stack_table_add_reading(table, stack_table_add_process(table, start->process, start->pid),
                                deep_reading(script->stacks->pdata[rank]), NULL, NULL);
    }
    Fd__Event event = *(const Fd__Event *)script->starts->pdata[0];
    event.time_us = event.wall_us = g_get_real_time();
    event.fact_case = FD__EVENT__FACT_STACKS;
    event.stacks = stack_table_finish(table, request, span_us);
    return event_pack(&event);
}
