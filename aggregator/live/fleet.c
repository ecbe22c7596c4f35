#include "aggregator/live/fleet.h"

#include "common/each.h"
#include "common/text.h"

// Agents back off while we are away, older ones for up to 20 s, and their TLS handshakes queue up when we return.
#define RECONNECT_US (25 * US_PER_S)
#define RECONNECT_PER_NODE_US (US_PER_S / 25)

void verdict_slot_clear(VerdictSlot *slot) {
    g_clear_pointer(&slot->latest, verdict_unref);
    g_clear_pointer(&slot->engine, engine_unref);
}

void fleet_wait_for_agents(Fleet *fleet, int64_t now_us) {
    fleet->waiting_until_us = now_us + RECONNECT_US + fleet->nodes->len * RECONNECT_PER_NODE_US;
}

Engine *fleet_job_engine(FleetJob *job) {
    VerdictSlot *slot = &job->verdict;
    if (!slot->engine || (slot->has_stale_engine && !engine_is_lent(slot->engine))) {
        g_clear_pointer(&slot->engine, engine_unref);
        slot->engine = engine_of_job(&job->record);
        slot->has_stale_engine = false;
    }
    return slot->engine;
}

FleetJob *fleet_peek_job(const Fleet *fleet, int64_t key) {
    return g_hash_table_lookup(fleet->jobs, &key);
}

FleetNode *fleet_find_node(const Fleet *fleet, const char *name) {
    return g_hash_table_lookup(fleet->node_names, name);
}

static int compare_nodes(const void *a, const void *b) {
    return text_compare_natural((*(FleetNode *const *)a)->record.name, (*(FleetNode *const *)b)->record.name);
}

GPtrArray *fleet_nodes(Fleet *fleet) {
    if (!fleet->nodes_sorted)
        g_ptr_array_sort(fleet->nodes, compare_nodes);
    fleet->nodes_sorted = true;
    return fleet->nodes;
}

const FleetJob *fleet_device_job(const FleetNode *node, int device) {
    EACH (const JobPart, part, node->parts) {
        if (part->job->record.end != JOB_RUNNING)
            continue;
        EACH_VALUE (const FleetProcess, process, part->processes)
            if (!process->gone && (device < 0 || process->device == device))
                return part->job;
    }
    return NULL;
}

const char *fleet_node_status(const FleetNode *node) {
    if (!node->record.heard_us)
        return "replayed";
    if (node->record.silent)
        return "silent";
    return node->heard ? "reporting" : "awaited";
}
