#include "aggregator/diagnose/events/scope.h"

#include "aggregator/diagnose/time_limits.h"
#include "common/each.h"

int64_t attempt_start_us(const GPtrArray *runs) {
    int64_t start_us = 0;
    EACH (const ProcessRun, run, runs)
        start_us = earliest(start_us, node_time(run->process->node, run->begin_us));
    return start_us;
}

// JobNode -> the first of the runs to begin on it, or else any.
static GHashTable *first_runs(const GPtrArray *runs) {
    GHashTable *firsts = g_hash_table_new(NULL, NULL);
    EACH (ProcessRun, run, runs) {
        const ProcessRun *first = g_hash_table_lookup(firsts, run->process->node);
        if (!first || earliest(run->begin_us, first->begin_us) != first->begin_us)
            g_hash_table_insert(firsts, run->process->node, run);
    }
    return firsts;
}

// Each node's launcher restarts its ranks in its own time. Only an agent sees the moment itself.
static int64_t start_on_node(const ProcessRun *first, int64_t attempt_us) {
    return first && first->start && first->begin_us ? node_time(first->process->node, first->begin_us) : attempt_us;
}

AttemptScope *attempt_scope_new(GPtrArray *runs, const GPtrArray *next_runs, const GPtrArray *nodes, bool is_first,
                                bool is_collected) {
    AttemptScope *scope = g_new(AttemptScope, 1);
    int64_t from_us = attempt_start_us(runs), until_us = attempt_start_us(next_runs);
    *scope = (AttemptScope){g_ptr_array_ref(runs),
                            g_array_new(FALSE, FALSE, sizeof(NodeScope)),
                            until_us,
                            until_us && !is_collected ? until_us + AFTER_RESTART_US : 0,
                            .is_latest = !next_runs,
                            .is_collected = is_collected};
    g_autoptr(GHashTable) firsts = first_runs(runs), next_firsts = first_runs(next_runs);
    EACH (JobNode, node, nodes) {
        const ProcessRun *first = g_hash_table_lookup(firsts, node), *next = g_hash_table_lookup(next_firsts, node);
        NodeScope part = {node,
                          node->skew_us,
                          node->skew_known,
                          .from_us = is_first ? 0 : start_on_node(first, from_us),
                          .until_us = start_on_node(next, until_us),
                          .is_left_out_of_next = next_runs && !(next && next->begin_us)};
        if (first || !node->has_run_process)
            g_array_append_val(scope->nodes, part);
    }
    return scope;
}

void attempt_scope_free(AttemptScope *scope) {
    if (!scope)
        return;
    g_ptr_array_unref(scope->runs);
    g_array_unref(scope->nodes);
    g_free(scope);
}

static bool is_same_node_scope(const NodeScope *a, const NodeScope *b) {
    return a->node == b->node && a->skew_us == b->skew_us && a->skew_known == b->skew_known &&
           a->from_us == b->from_us && a->until_us == b->until_us && a->is_left_out_of_next == b->is_left_out_of_next;
}

bool attempt_scope_equal(const AttemptScope *a, const AttemptScope *b) {
    bool is_equal = a->is_latest == b->is_latest && a->until_us == b->until_us && a->runs->len == b->runs->len &&
                    a->nodes->len == b->nodes->len;
    for (unsigned i = 0; is_equal && i < a->runs->len; i++)
        is_equal = a->runs->pdata[i] == b->runs->pdata[i];
    for (unsigned i = 0; is_equal && i < a->nodes->len; i++)
        is_equal = is_same_node_scope(&g_array_index(a->nodes, NodeScope, i), &g_array_index(b->nodes, NodeScope, i));
    return is_equal;
}

bool attempt_scope_reaches(const AttemptScope *scope, int64_t time_us) {
    return !scope->horizon_us || time_us < scope->horizon_us;
}
