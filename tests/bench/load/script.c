#include "tests/bench/load/script.h"

#include "common/event.h"
#include "common/source.h"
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

    *script = (Script){.starts = event_array_new()};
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

GBytes *script_reading(const Script *script, unsigned rank, Reading reading, int64_t time_us) {
    Fd__CpuUse cpu = FD__CPU_USE__INIT;
    cpu.used_percent = (float)g_random_double_range(80, 400);
    cpu.waiting_percent = (float)g_random_double_range(0, 2);
    cpu.throttled_percent = 0;
    Fd__NpuReading npu = FD__NPU_READING__INIT;
    npu.clock_mhz = npu.rated_mhz = 1800;
    npu.load_percent = g_random_int_range(60, 100);
    npu.temperature_c = g_random_int_range(55, 70);
    Fd__PortTraffic traffic = FD__PORT_TRAFFIC__INIT;
    traffic.rx_frames = traffic.roce_tx_packets = g_random_int_range(20000000, 30000000);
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
