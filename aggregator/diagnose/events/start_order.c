#include "aggregator/diagnose/events/start_order.h"

#include <string.h>

#include "aggregator/diagnose/events/sets.h"
#include "common/each.h"

ProcessRun *process_run_at(const GPtrArray *runs, unsigned index) {
    return runs->pdata[index];
}

int64_t process_run_begin_us(const ProcessRun *run) {
    return run->begin_us ? node_time(run->process->node, run->begin_us) : INT64_MAX / 2; // last, with room for sums
}

int process_run_device(const ProcessRun *run) {
    return run->device >= 0 ? run->device : run->logical_device;
}

static int compare_places(const void *left, const void *right) {
    const ProcessRun *a = *(const ProcessRun *const *)left, *b = *(const ProcessRun *const *)right;
    int order = ORDER(a->process->node->order, b->process->node->order);
    order = order ? order : ORDER(process_run_device(a), process_run_device(b));
    order = order ? order : ORDER(a->begin_us, b->begin_us);
    return order ? order : strcmp(a->process->key, b->process->key);
}

static int compare_begins(const void *left, const void *right) {
    int order = ORDER(process_run_begin_us(*(const ProcessRun *const *)left),
                      process_run_begin_us(*(const ProcessRun *const *)right));
    return order ? order : compare_places(left, right);
}

int take_over(GHashTable *holders, const void *key, unsigned index) {
    int previous = GPOINTER_TO_INT(g_hash_table_lookup(holders, key)) - 1;
    g_hash_table_insert(holders, (void *)key, GUINT_TO_POINTER(index + 1));
    return previous;
}

void process_runs_join_by_generated_id(const GPtrArray *runs, unsigned *sets) {
    g_autoptr(GHashTable) holders = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < runs->len; i++) {
        EACH_IN_ARRAY (Membership, membership, process_run_at(runs, i)->memberships) {
            bool counts = *membership->generated_id && !membership->inherited;
            int other = counts ? take_over(holders, membership->generated_id, i) : -1;
            if (other >= 0)
                sets_join(sets, i, (unsigned)other);
        }
    }
}

GPtrArray *process_runs_group_by(const GPtrArray *runs, const unsigned *labels) {
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autofree GPtrArray **by_label = g_new0(GPtrArray *, runs->len + 1);
    for (unsigned i = 0; i < runs->len; i++)
        lazy_add(&by_label[labels[i]], process_run_at(runs, i));
    for (unsigned label = 0; label < runs->len; label++) {
        if (by_label[label]) {
            g_ptr_array_sort(by_label[label], compare_places);
            g_ptr_array_add(groups, by_label[label]);
        }
    }
    return groups;
}

bool process_run_gave_up_before(const ProcessRun *run, int64_t at_us) {
    return run->blocks && node_time(run->process->node, g_array_index(run->blocks, Block, 0).event->time_us) <= at_us;
}

void process_runs_sort_by_begin(GPtrArray *runs) {
    g_ptr_array_sort(runs, compare_begins);
}
