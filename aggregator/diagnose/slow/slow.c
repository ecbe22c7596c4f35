#include "aggregator/diagnose/slow/slow.h"

#include "aggregator/diagnose/placeholders.h"
#include <string.h>

#include "aggregator/diagnose/slow/devices.h"
#include "aggregator/diagnose/slow/preemption.h"
#include "common/each.h"
#include "common/order.h"
#include "common/settings.h"
#include "common/text.h"
#include "common/walltime.h"

// Far more than a server has, so that a broken sender cannot make the state grow without end.
enum { MOST_DEVICES = 64, MOST_RANKS = 4096 };
// With less traffic than this a few pause frames are a large share.
#define LEAST_FRAMES_PER_S 1000.0

typedef struct {
    GHashTable *devices; // id -> SlowDevice
    GHashTable *ranks;   // process, or else pid -> SlowRank
    bool has_metrics;
} SlowNode;

struct SlowState {
    GHashTable *nodes; // name -> SlowNode
    unsigned nodes_with_metrics;
};

static void device_free(void *pointer) {
    SlowDevice *device = pointer;
    series_clear(&device->clock);
    series_clear(&device->pfc);
    g_free(device->switch_name);
    g_free(device->switch_port);
    g_free(device);
}

static void rank_free(void *pointer) {
    SlowRank *rank = pointer;
    series_clear(&rank->use);
    series_clear(&rank->wait);
    g_free(rank);
}

static void node_free(void *pointer) {
    SlowNode *node = pointer;
    g_hash_table_unref(node->devices);
    g_hash_table_unref(node->ranks);
    g_free(node);
}

SlowState *slow_state_new(void) {
    SlowState *state = g_new0(SlowState, 1);
    state->nodes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, node_free);
    return state;
}

void slow_state_free(SlowState *state) {
    if (state)
        g_hash_table_unref(state->nodes);
    g_free(state);
}

static SlowNode *node_of(SlowState *state, const Fd__Event *event) {
    SlowNode *node = g_hash_table_lookup(state->nodes, event->node);
    if (!node) {
        node = g_new0(SlowNode, 1);
        node->devices = g_hash_table_new_full(NULL, NULL, NULL, device_free);
        node->ranks = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, rank_free);
        g_hash_table_insert(state->nodes, g_strdup(event->node), node);
    }
    return node;
}

static SlowDevice *device_of(SlowNode *node, int id) {
    SlowDevice *device = g_hash_table_lookup(node->devices, GINT_TO_POINTER(id));
    if (!device) {
        device = g_new0(SlowDevice, 1);
        device->id = id;
        g_hash_table_insert(node->devices, GINT_TO_POINTER(id), device);
    }
    return device;
}

static void add_cpu(SlowNode *node, const Fd__Event *event) {
    g_autofree char *key = *event->process ? g_strdup(event->process) : g_strdup_printf("%d", event->pid);
    SlowRank *rank = g_hash_table_lookup(node->ranks, key);
    if (!rank && g_hash_table_size(node->ranks) < MOST_RANKS) {
        rank = g_new0(SlowRank, 1);
        rank->pid = event->pid;
        g_hash_table_insert(node->ranks, g_steal_pointer(&key), rank);
    }
    if (rank)
        preemption_add(rank, event);
}

static void add_setting(SlowState *state, const Fd__Event *event) {
    bool is_name = strcmp(event->setting->name, SETTING_SWITCH) == 0;
    if (!is_name && strcmp(event->setting->name, SETTING_SWITCH_PORT) != 0)
        return;
    SlowDevice *device = device_of(node_of(state, event), event->device);
    char **kept = is_name ? &device->switch_name : &device->switch_port;
    g_free(*kept);
    *kept = *event->setting->value ? g_strdup(event->setting->value) : NULL;
}

double slow_pfc_share(const Fd__Metrics *metrics) {
    const Fd__PortTraffic *traffic = metrics->traffic;
    if (traffic->has_run_pfc_share)
        return traffic->run_pfc_share;
    double least_frames = MAX(LEAST_FRAMES_PER_S * metrics->interval_us / US_PER_S, 1);
    if (traffic->rx_pfc_frames < 0 || traffic->rx_frames < least_frames)
        return -1;
    return (double)traffic->rx_pfc_frames / traffic->rx_frames;
}

void slow_state_add(SlowState *state, const Fd__Event *event) {
    bool has_device = event->device >= 0 && event->device < MOST_DEVICES;
    if (event->fact_case == FD__EVENT__FACT_SETTING && has_device)
        add_setting(state, event);
    if (event->fact_case != FD__EVENT__FACT_METRICS)
        return;
    SlowNode *node = node_of(state, event);
    state->nodes_with_metrics += !node->has_metrics;
    node->has_metrics = true;
    if (event->metrics->npu && has_device)
        clock_add(device_of(node, event->device), event);
    if (event->metrics->traffic && has_device)
        congestion_add(device_of(node, event->device), event, slow_pfc_share(event->metrics));
    if (event->metrics->cpu)
        add_cpu(node, event);
}

static gboolean ended_before(G_GNUC_UNUSED void *key, void *value, void *time_us) {
    const SlowRank *rank = value;
    return !rank->use.collected && MAX(rank->use.last_us, rank->wait.last_us) < *(const int64_t *)time_us;
}

void slow_state_forget_ranks(SlowState *state, int64_t before_us) {
    EACH_VALUE (SlowNode, node, state->nodes)
        g_hash_table_foreach_remove(node->ranks, ended_before, &before_us);
}

static void diagnose_node(const SlowQuery *query, const SlowNode *node) {
    const SlowScope *scope = query->scope;
    EACH_VALUE (const SlowDevice, device, node->devices) {
        bool collected = device->clock.collected || device->pfc.collected;
        if (collected || !scope->uses || scope->uses(query->node, device->id, scope->user)) {
            clock_diagnose(query, device);
            congestion_diagnose(query, device);
        }
    }
    preemption_diagnose(query, node->ranks);
}

static int by_start(const void *a, const void *b) {
    int64_t first = ((const SlowPeriod *)a)->start_wall_us, second = ((const SlowPeriod *)b)->start_wall_us;
    return ORDER(first, second);
}

static int in_report_order(const void *a, const void *b) {
    const SlowFinding *first = *(SlowFinding *const *)a, *second = *(SlowFinding *const *)b;
    if (first->kind != second->kind)
        return (int)first->kind - (int)second->kind;
    return text_compare_natural(first->node, second->node) ?: text_compare_natural(first->summary, second->summary);
}

SlowFindings *slow_diagnose(const SlowState *state, const SlowScope *scope, const SlowThresholds *thresholds) {
    SlowFindings *result = slow_findings_new();
    result->single_server = MAX(scope->nodes, state->nodes_with_metrics) == 1;
    EACH_KEY (const char, name, state->nodes)
        diagnose_node(&(SlowQuery){scope, thresholds, name, result}, g_hash_table_lookup(state->nodes, name));
    EACH (SlowFinding, finding, result->findings) {
        g_array_sort(finding->periods, by_start);
        int pid = finding->pids->len ? g_array_index(finding->pids, int, 0) : -1;
        finding->advice = placeholders_fill(result->pool, slow_kind_info(finding->kind)->advice,
                                            (AdviceSubject){finding->node, finding->device, .pid = pid});
    }
    g_ptr_array_sort(result->findings, in_report_order);
    return result;
}
