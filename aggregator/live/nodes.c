#include "aggregator/live/nodes.h"

#include "aggregator/live/jobs.h"
#include "aggregator/live/node_state.h"
#include "aggregator/live/service.h"
#include "aggregator/store/time_shifts.h"
#include "common/each.h"
#include "common/limits.h"

// An agent whose connection was lost needs 19 s: a heartbeat's pause, its deadline and a back-off.
#define NODE_SILENT_AFTER_US (20 * US_PER_S)
// A longer pause between ticks means that we were stopped or that our clock jumped: no fault of the nodes.
#define LONGEST_TICK_US (8 * US_PER_S)
// Smaller offsets are left to the engine, which sees the skew in the logs themselves.
#define CLOCK_TOLERANCE_US (US_PER_S * 3 / 2)
#define LARGEST_OFFSET_US (US_PER_S * 3600 * 24 * 365 * 100)
#define FORGET_AFTER_US (US_PER_S * 3600 * 24 * 30)

static void add_node(const NodeRecord *record, void *user) {
    Fleet *fleet = user;
    FleetNode *node = g_new(FleetNode, 1);
    *node = (FleetNode){.record = *record, .parts = g_ptr_array_new(), .boot_us = fleet->boot_us};
    node->record.name = g_strdup(record->name);
    node->record.agent_version = g_strdup(record->agent_version);
    verdict_outdate(&node->verdict, fleet->tick_us);
    node_state_load(fleet->store, node, fleet->tick_us);
    service_load(fleet->store, node, fleet->tick_us);
    g_hash_table_insert(fleet->node_names, node->record.name, node);
    g_ptr_array_add(fleet->nodes, node);
    fleet->nodes_sorted = false;
}

void nodes_load(Fleet *fleet, int64_t now_us) {
    fleet->tick_us = now_us;
    store_each_node(fleet->store, add_node, fleet);
    if (fleet->nodes->len)
        fleet_wait_for_agents(fleet, now_us);
}

void nodes_free(FleetNode *node) {
    verdict_slot_clear(&node->verdict);
    g_ptr_array_unref(node->parts);
    g_hash_table_unref(node->state);
    g_ptr_array_unref(node->records);
    g_free(node->maintenance.note);
    g_free(node->record.name);
    g_free(node->record.agent_version);
    g_free(node);
}

FleetNode *nodes_admit(Fleet *fleet, const char *name) {
    FleetNode *node = fleet_find_node(fleet, name);
    if (node || fleet->nodes->len >= LIMIT_NODES)
        return node;
    NodeRecord record = {store_next_number(fleet->store), (char *)name, .agent_version = (char *)""};
    store_save_node(fleet->store, &record);
    add_node(&record, fleet);
    return fleet_find_node(fleet, name);
}

// Tells the jobs that still have a process on the node.
static void set_silent(Fleet *fleet, FleetNode *node, bool silent, int64_t now_us) {
    node->record.silent = silent;
    Fd__NodeState state = FD__NODE_STATE__INIT;
    state.state = silent ? FD__NODE_STATE__STATE__SILENT : FD__NODE_STATE__STATE__REPORTING;
    Fd__Event event = FD__EVENT__INIT;
    event.node = node->record.name;
    event.time_us = event.wall_us = node->record.heard_us;
    event.fact_case = FD__EVENT__FACT_NODE_STATE;
    event.node_state = &state;
    EACH (JobPart, part, node->parts) {
        FleetJob *job = part->job;
        if (part->open && !silent && job->record.end == JOB_SILENT)
            jobs_reopen(fleet, job, now_us);
        if (part->open && job->record.end == JOB_RUNNING)
            jobs_add_event(fleet, job, fleet_number(fleet, &event), now_us);
    }
}

void nodes_hear(Fleet *fleet, FleetNode *node, const char *agent_version, int64_t now_us) {
    node->record.heard_us = now_us;
    if (node->heard && !node->record.silent && g_str_equal(node->record.agent_version, agent_version))
        return;
    node->heard = true;
    node->heard_since_us = now_us;
    g_free(node->record.agent_version);
    node->record.agent_version = g_strdup(agent_version);
    if (node->record.silent)
        set_silent(fleet, node, false, now_us);
    store_save_node(fleet->store, &node->record);
}

static void shift_running_jobs(Fleet *fleet, const FleetNode *node, int64_t shift_us) {
    EACH (const JobPart, part, node->parts) {
        FleetJob *job = part->job;
        if (job->record.end != JOB_RUNNING)
            continue;
        store_shift_events(fleet->store, job->record.key, node->record.name, shift_us);
        job->verdict.has_stale_engine = true;
        verdict_outdate(&job->verdict, fleet->tick_us);
    }
}

void nodes_measure_clock(Fleet *fleet, FleetNode *node, int64_t offset_us, int64_t error_us) {
    if (offset_us < -LARGEST_OFFSET_US || offset_us > LARGEST_OFFSET_US || error_us < 0)
        return;
    // We cannot have seen a step of our clock from before the node was loaded, and a reboot often brings one. The first
    // reading after that may still be an old one.
    bool is_after_load = node->clock_readings < 2;
    node->clock_readings += is_after_load;
    // The correction holds still between real changes, so that two copies of an event get the same time.
    if (ABS(offset_us - node->record.clock_offset_us) - CLOCK_TOLERANCE_US <= error_us)
        return;
    offset_us = ABS(offset_us) - CLOCK_TOLERANCE_US > 0 ? offset_us : 0;
    int64_t change_us = offset_us - node->record.clock_offset_us, own_step_us = fleet->boot_us - node->boot_us;
    // Then it is our clock that has moved, and not the node's.
    if (is_after_load || ABS(change_us - own_step_us) < ABS(change_us) / 2)
        shift_running_jobs(fleet, node, change_us);
    node->boot_us = fleet->boot_us;
    node->record.clock_offset_us = offset_us;
    store_save_node(fleet->store, &node->record);
}

// Returns whether the node should be forgotten.
static bool tick(Fleet *fleet, FleetNode *node, int64_t now_us) {
    node_state_expire(fleet->store, node, now_us);
    NodeRecord *record = &node->record;
    record->heard_us = MIN(record->heard_us, now_us);
    if (!record->heard_us || now_us < fleet->waiting_until_us)
        return false;
    if (record->silent)
        return now_us - record->heard_us >= FORGET_AFTER_US && !node->parts->len &&
               service_of_node(node).service == SERVICE_IN;
    if (now_us - record->heard_us >= NODE_SILENT_AFTER_US) {
        // The stored time is that of the node's first batch to an earlier aggregator process, not of its last.
        if (!node->heard)
            record->heard_us = now_us - NODE_SILENT_AFTER_US;
        set_silent(fleet, node, true, now_us);
        store_save_node(fleet->store, &node->record);
    }
    return false;
}

void nodes_tick(Fleet *fleet, int64_t now_us) {
    if (ABS(now_us - fleet->tick_us) > LONGEST_TICK_US)
        fleet_wait_for_agents(fleet, now_us);
    fleet->tick_us = now_us;
    for (unsigned i = fleet->nodes->len; i-- > 0;) {
        FleetNode *node = fleet->nodes->pdata[i];
        if (!tick(fleet, node, now_us))
            continue;
        store_delete_node(fleet->store, node->record.key);
        g_hash_table_remove(fleet->node_names, node->record.name);
        g_ptr_array_remove_index(fleet->nodes, i);
    }
}
