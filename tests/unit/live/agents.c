#include "tests/unit/live/agents.h"

void rig_open(void) {
    g_autoptr(Catalog) catalog = catalog_load(NULL, NULL);
    live_rig_open(catalog, 1800000000 * US_PER_S);
}

static FleetNode *hear(const char *name) {
    FleetNode *node = nodes_admit(FLEET, name);
    nodes_hear(FLEET, node, "1", rig_now_us);
    return node;
}

void rig_pass(int seconds, const char *heard) {
    for (int i = 0; i < seconds; i++) {
        rig_now_us += US_PER_S;
        if (heard)
            hear(heard);
        live_rig_tick();
    }
}

static Fd__Event event_of(const char *job, const char *process, Fd__Event__FactCase fact) {
    Fd__Event event = FD__EVENT__INIT;
    event.job = EVENT_STRING(job);
    event.process = EVENT_STRING(process);
    event.time_us = event.wall_us = rig_now_us;
    event.fact_case = fact;
    return event;
}

void send_start(const char *node, const char *job, const char *process, int64_t uid) {
    Fd__ProcessStart start = FD__PROCESS_START__INIT;
    start.uid = uid;
    Fd__Event event = event_of(job, process, FD__EVENT__FACT_START);
    event.start = &start;
    route_event(FLEET, hear(node), &event, rig_now_us);
}

void send_exit(const char *node, const char *job, const char *process) {
    Fd__Event event = event_of(job, process, FD__EVENT__FACT_EXIT);
    event.exit = &(Fd__ProcessExit)FD__PROCESS_EXIT__INIT;
    route_event(FLEET, hear(node), &event, rig_now_us);
}

void send_error(const char *node, const char *job, const char *process) {
    send_old_error(node, job, process, rig_now_us);
}

void send_old_error(const char *node, const char *job, const char *process, int64_t time_us) {
    Fd__Event event = event_of(job, process, FD__EVENT__FACT_ERROR);
    event.time_us = event.wall_us = time_us;
    event.error = &(Fd__ErrorLine)FD__ERROR_LINE__INIT;
    // A text that takes room even when it is compressed.
    static unsigned count;
    count++;
    g_autofree char *text = event.text = g_compute_checksum_for_data(G_CHECKSUM_SHA256, (void *)&count, sizeof count);
    route_event(FLEET, hear(node), &event, rig_now_us);
}

void send_metrics(const char *node, const char *job, const char *process) {
    Fd__Event event = event_of(job, process, FD__EVENT__FACT_METRICS);
    event.metrics = &(Fd__Metrics)FD__METRICS__INIT;
    route_event(FLEET, hear(node), &event, rig_now_us);
}

void send_identity(const char *node, const char *process, int device, const char *generated_id) {
    Fd__Identity identity = FD__IDENTITY__INIT;
    identity.generated_id = EVENT_STRING(generated_id);
    Fd__Event event = event_of("", process, FD__EVENT__FACT_IDENTITY);
    event.device = device;
    event.identity = &identity;
    route_event(FLEET, hear(node), &event, rig_now_us);
}

void send_port(const char *node, int device, bool up) {
    Fd__Port port = FD__PORT__INIT;
    port.up = up;
    Fd__Event event = event_of("", "", FD__EVENT__FACT_PORT);
    event.device = device;
    event.port = &port;
    route_event(FLEET, hear(node), &event, rig_now_us);
}

void send_setting(const char *node, int device, const char *name, const char *value) {
    Fd__Setting setting = FD__SETTING__INIT;
    setting.name = EVENT_STRING(name);
    setting.value = EVENT_STRING(value);
    Fd__Event event = event_of("", "", FD__EVENT__FACT_SETTING);
    event.device = device;
    event.setting = &setting;
    route_event(FLEET, hear(node), &event, rig_now_us);
}

void send_fault(const char *node, int device, const char *source, bool cleared) {
    Fd__Fault fault = FD__FAULT__INIT;
    fault.code = EVENT_STRING("Comp_Network_Custom_01");
    fault.cleared = cleared;
    Fd__Event event = event_of("", "", FD__EVENT__FACT_FAULT);
    event.device = device;
    event.source = EVENT_STRING(source);
    event.fault = &fault;
    route_event(FLEET, hear(node), &event, rig_now_us);
}

FleetJob *job_named(const char *id) {
    return jobs_find(FLEET, id, rig_now_us);
}

typedef struct {
    Fd__Event__FactCase fact;
    int count;
} Tally;

static void count_event(StoredEvent stored, void *user) {
    Tally *tally = user;
    tally->count += stored.event->fact_case == tally->fact;
}

int stored(const char *id, Fd__Event__FactCase fact) {
    Tally tally = {fact, 0};
    store_each_event(STORE, store_find_job(STORE, id), count_event, &tally);
    return tally.count;
}
