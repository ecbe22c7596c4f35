#include "aggregator/live/internal.h"
#include "common/each.h"
#include "common/text.h"

// A longer pause between ticks means that we were stopped or that our clock jumped: no fault of the nodes.
#define LONGEST_TICK_US (8 * US_PER_S)
// Agents back off while we are away, and their TLS handshakes queue up when we return.
#define PATIENCE_US (25 * US_PER_S)
#define PATIENCE_PER_NODE_US (US_PER_S / 25)

void fleet_be_patient(Fleet *fleet, int64_t now_us) {
    fleet->patient_until_us = now_us + PATIENCE_US + fleet->nodes->len * PATIENCE_PER_NODE_US;
}

Fleet *fleet_new(const Archive *archive, bool evidence_lost, int64_t now_us) {
    Fleet *fleet = g_new(Fleet, 1);
    *fleet = (Fleet){
        .archive = *archive,
        .jobs = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, (GDestroyNotify)life_free),
        .node_names = g_hash_table_new(g_str_hash, g_str_equal),
        .nodes = g_ptr_array_new_with_free_func((GDestroyNotify)node_free),
        .evidence_lost = evidence_lost,
        .tick_us = now_us,
    };
    g_autoptr(GArray) nodes = archive->load_nodes(archive->self);
    EACH_IN_ARRAY (NodeRecord, record, nodes)
        node_new(fleet, record);
    g_autoptr(GArray) keys = archive->recent_jobs(archive->self, now_us - JOB_LINGER_US, now_us - JOB_SILENT_LINGER_US);
    EACH_IN_ARRAY (int64_t, key, keys)
        fleet_recall_job(fleet, *key, now_us);
    if (nodes->len)
        fleet_be_patient(fleet, now_us);
    return fleet;
}

void fleet_free(Fleet *fleet) {
    if (!fleet)
        return;
    g_hash_table_unref(fleet->jobs);
    g_hash_table_unref(fleet->node_names);
    g_ptr_array_unref(fleet->nodes);
    g_free(fleet);
}

static gboolean tick_job(G_GNUC_UNUSED void *key, void *job, void *user) {
    Fleet *fleet = user;
    return life_tick(fleet, job, fleet->tick_us);
}

void fleet_tick(Fleet *fleet, int64_t now_us) {
    if (ABS(now_us - fleet->tick_us) > LONGEST_TICK_US)
        fleet_be_patient(fleet, now_us);
    fleet->tick_us = now_us;
    for (unsigned i = fleet->nodes->len; i-- > 0;) {
        FleetNode *node = fleet->nodes->pdata[i];
        if (!node_tick(fleet, node, now_us))
            continue;
        fleet->archive.forget_node(fleet->archive.self, node->record.key);
        g_hash_table_remove(fleet->node_names, node->record.name);
        g_ptr_array_remove_index(fleet->nodes, i);
    }
    g_hash_table_foreach_remove(fleet->jobs, tick_job, fleet);
}

FleetJob *fleet_find_job(Fleet *fleet, const char *id, int64_t now_us) {
    return fleet_recall_job(fleet, fleet->archive.find_job(fleet->archive.self, id), now_us);
}

FleetJob *fleet_peek_job(const Fleet *fleet, int64_t key) {
    return g_hash_table_lookup(fleet->jobs, &key);
}

GHashTable *fleet_jobs(const Fleet *fleet) {
    return fleet->jobs;
}

FleetNode *fleet_find_node(const Fleet *fleet, const char *name) {
    return g_hash_table_lookup(fleet->node_names, name);
}

unsigned fleet_node_count(const Fleet *fleet) {
    return fleet->nodes->len;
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
