#include "tests/unit/fleet/rig.h"

Store *store;
Fleet *fleet;
int64_t now_us = 1800000000 * US_PER_S;

void rig_open(void) {
    store = store_open(":memory:", NULL);
    store_begin(store);
    rig_restart();
}

void rig_close(void) {
    g_clear_pointer(&fleet, fleet_free);
    bool committed = store_commit(store, NULL);
    g_clear_pointer(&store, store_close);
    g_assert_true(committed);
}

void rig_restart(void) {
    fleet_free(fleet);
    Archive archive = store_archive(store);
    fleet = fleet_new(&archive, false, now_us);
}

static FleetNode *hear(const char *name) {
    FleetNode *node = fleet_admit_node(fleet, name);
    fleet_hear(fleet, node, "1", now_us);
    return node;
}

static void report_if_stale(G_GNUC_UNUSED void *key, void *value, G_GNUC_UNUSED void *user) {
    FleetJob *job = value;
    if (job->record.stale)
        fleet_mark_reported(fleet, job);
}

void rig_pass(int seconds, const char *heard) {
    for (int i = 0; i < seconds; i++) {
        now_us += US_PER_S;
        if (heard)
            hear(heard);
        fleet_tick(fleet, now_us);
        g_hash_table_foreach(fleet_jobs(fleet), report_if_stale, NULL);
    }
}

static Fd__Event event_of(const char *job, const char *process, Fd__Event__FactCase fact) {
    Fd__Event event = FD__EVENT__INIT;
    event.job = EVENT_STRING(job);
    event.process = EVENT_STRING(process);
    event.time_us = event.wall_us = now_us;
    event.fact_case = fact;
    return event;
}

void send_start(const char *node, const char *job, const char *process, int64_t uid) {
    Fd__ProcessStart start = FD__PROCESS_START__INIT;
    start.uid = uid;
    Fd__Event event = event_of(job, process, FD__EVENT__FACT_START);
    event.start = &start;
    fleet_add(fleet, hear(node), &event, now_us);
}

void send_exit(const char *node, const char *job, const char *process) {
    Fd__Event event = event_of(job, process, FD__EVENT__FACT_EXIT);
    event.exit = &(Fd__ProcessExit)FD__PROCESS_EXIT__INIT;
    fleet_add(fleet, hear(node), &event, now_us);
}

void send_error(const char *node, const char *job, const char *process) {
    Fd__Event event = event_of(job, process, FD__EVENT__FACT_ERROR);
    event.error = &(Fd__ErrorLine)FD__ERROR_LINE__INIT;
    // A text that takes room even when it is compressed.
    static unsigned count;
    count++;
    g_autofree char *text = event.text = g_compute_checksum_for_data(G_CHECKSUM_SHA256, (void *)&count, sizeof count);
    fleet_add(fleet, hear(node), &event, now_us);
}

void send_metrics(const char *node, const char *job, const char *process) {
    Fd__Event event = event_of(job, process, FD__EVENT__FACT_METRICS);
    event.metrics = &(Fd__Metrics)FD__METRICS__INIT;
    fleet_add(fleet, hear(node), &event, now_us);
}

void send_identity(const char *node, const char *process, int device, const char *generated_id) {
    Fd__Identity identity = FD__IDENTITY__INIT;
    identity.generated_id = EVENT_STRING(generated_id);
    Fd__Event event = event_of("", process, FD__EVENT__FACT_IDENTITY);
    event.device = device;
    event.identity = &identity;
    fleet_add(fleet, hear(node), &event, now_us);
}

void send_port(const char *node, int device, bool up) {
    Fd__Port port = FD__PORT__INIT;
    port.up = up;
    Fd__Event event = event_of("", "", FD__EVENT__FACT_PORT);
    event.device = device;
    event.port = &port;
    fleet_add(fleet, hear(node), &event, now_us);
}

void send_fault(const char *node, int device, const char *source, bool cleared) {
    Fd__Fault fault = FD__FAULT__INIT;
    fault.code = EVENT_STRING("Comp_Network_Custom_01");
    fault.cleared = cleared;
    Fd__Event event = event_of("", "", FD__EVENT__FACT_FAULT);
    event.device = device;
    event.source = EVENT_STRING(source);
    event.fault = &fault;
    fleet_add(fleet, hear(node), &event, now_us);
}

FleetJob *job_named(const char *id) {
    return fleet_find_job(fleet, id, now_us);
}

typedef struct {
    Fd__Event__FactCase fact;
    int count;
} Tally;

static void count_event(Filed filed, void *user) {
    Tally *tally = user;
    tally->count += filed.event->fact_case == tally->fact;
}

int stored(const char *id, Fd__Event__FactCase fact) {
    Tally tally = {fact, 0};
    store_archive(store).each_event(store, store_find_job(store, id), count_event, &tally);
    return tally.count;
}
