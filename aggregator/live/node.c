// Whether a node is heard, and how its clock stands.
#include "aggregator/live/internal.h"
#include "aggregator/live/standing.h"
#include "common/each.h"
#include "common/limits.h"

// Smaller offsets are left to the engine, which sees the skew in the logs themselves.
#define CLOCK_TOLERANCE_US (US_PER_S * 3 / 2)
#define LARGEST_OFFSET_US (US_PER_S * 3600 * 24 * 365 * 100)
#define FORGET_AFTER_US (US_PER_S * 3600 * 24 * 30)

FleetNode *node_new(Fleet *fleet, const NodeRecord *record) {
    FleetNode *node = g_new(FleetNode, 1);
    *node = (FleetNode){.record = *record, .presences = g_ptr_array_new()};
    assessment_outdate(&node->assessment, fleet->tick_us);
    standing_load(&fleet->archive, node, fleet->tick_us);
    g_hash_table_insert(fleet->node_names, node->record.name, node);
    g_ptr_array_add(fleet->nodes, node);
    fleet->nodes_sorted = false;
    return node;
}

void node_free(FleetNode *node) {
    assessment_clear(&node->assessment);
    g_ptr_array_unref(node->presences);
    g_hash_table_unref(node->standing);
    g_free(node->record.name);
    g_free(node->record.agent_version);
    g_free(node);
}

static void save(Fleet *fleet, const FleetNode *node) {
    fleet->archive.save_node(fleet->archive.self, &node->record);
}

FleetNode *fleet_admit_node(Fleet *fleet, const char *name) {
    FleetNode *node = fleet_find_node(fleet, name);
    if (node || fleet->nodes->len >= LIMIT_NODES)
        return node;
    NodeRecord record = {
        .key = fleet->archive.next_number(fleet->archive.self),
        .name = g_strdup(name),
        .agent_version = g_strdup(""),
    };
    node = node_new(fleet, &record);
    save(fleet, node);
    return node;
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
    EACH (Presence, presence, node->presences) {
        FleetJob *job = presence->job;
        if (presence->open && !silent && job->record.end == JOB_SILENT)
            life_reopen(fleet, job, now_us);
        if (presence->open && job->record.end == JOB_RUNNING)
            life_file(fleet, job, fleet_number(fleet, &event), now_us);
    }
}

void fleet_hear(Fleet *fleet, FleetNode *node, const char *agent_version, int64_t now_us) {
    node->record.heard_us = now_us;
    if (node->heard && !node->record.silent && g_str_equal(node->record.agent_version, agent_version))
        return;
    node->heard = true;
    g_free(node->record.agent_version);
    node->record.agent_version = g_strdup(agent_version);
    if (node->record.silent)
        set_silent(fleet, node, false, now_us);
    save(fleet, node);
}

void fleet_measure_clock(Fleet *fleet, FleetNode *node, int64_t offset_us, int64_t error_us) {
    if (offset_us < -LARGEST_OFFSET_US || offset_us > LARGEST_OFFSET_US || error_us < 0)
        return;
    // The correction holds still between real changes, so that two copies of an event get the same time.
    if (ABS(offset_us - node->record.clock_offset_us) - CLOCK_TOLERANCE_US <= error_us)
        return;
    node->record.clock_offset_us = ABS(offset_us) - CLOCK_TOLERANCE_US > 0 ? offset_us : 0;
    save(fleet, node);
}

bool node_tick(Fleet *fleet, FleetNode *node, int64_t now_us) {
    standing_expire(&fleet->archive, node, now_us);
    NodeRecord *record = &node->record;
    record->heard_us = MIN(record->heard_us, now_us);
    if (!record->heard_us || now_us < fleet->patient_until_us)
        return false;
    if (record->silent)
        return now_us - record->heard_us >= FORGET_AFTER_US && !node->presences->len;
    if (now_us - record->heard_us >= NODE_SILENT_AFTER_US) {
        // The stored time is that of the node's first batch to an earlier aggregator process, not of its last.
        if (!node->heard)
            record->heard_us = now_us - NODE_SILENT_AFTER_US;
        set_silent(fleet, node, true, now_us);
        save(fleet, node);
    }
    return false;
}

const char *fleet_node_state(const FleetNode *node) {
    if (!node->record.heard_us)
        return "replayed";
    if (node->record.silent)
        return "silent";
    return node->heard ? "reporting" : "awaited";
}
