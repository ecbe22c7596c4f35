#include "aggregator/diagnose/history/lineup.h"

#include <string.h>

#include "aggregator/diagnose/history/sets.h"
#include "common/each.h"

Life *life_at(const GPtrArray *lives, unsigned index) {
    return lives->pdata[index];
}

int64_t life_begin_us(const Life *life) {
    return life->begin_us ? node_time(life->process->node, life->begin_us) : INT64_MAX / 2; // last, with room for sums
}

int life_device(const Life *life) {
    return life->device >= 0 ? life->device : life->logical_device;
}

static int compare_places(const void *left, const void *right) {
    const Life *a = *(const Life *const *)left, *b = *(const Life *const *)right;
    int order = ORDER(a->process->node->order, b->process->node->order);
    order = order ? order : ORDER(life_device(a), life_device(b));
    order = order ? order : ORDER(a->begin_us, b->begin_us);
    return order ? order : strcmp(a->process->key, b->process->key);
}

static int compare_begins(const void *left, const void *right) {
    int order = ORDER(life_begin_us(*(const Life *const *)left), life_begin_us(*(const Life *const *)right));
    return order ? order : compare_places(left, right);
}

int take_over(GHashTable *holders, const void *key, unsigned index) {
    int previous = GPOINTER_TO_INT(g_hash_table_lookup(holders, key)) - 1;
    g_hash_table_insert(holders, (void *)key, GUINT_TO_POINTER(index + 1));
    return previous;
}

void lives_join_by_generated_id(const GPtrArray *lives, unsigned *sets) {
    g_autoptr(GHashTable) holders = g_hash_table_new(NULL, NULL);
    for (unsigned i = 0; i < lives->len; i++) {
        EACH_IN_ARRAY (Membership, membership, life_at(lives, i)->memberships) {
            bool counts = *membership->generated_id && !membership->inherited;
            int other = counts ? take_over(holders, membership->generated_id, i) : -1;
            if (other >= 0)
                sets_join(sets, i, (unsigned)other);
        }
    }
}

GPtrArray *lives_group_by(const GPtrArray *lives, const unsigned *labels) {
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autofree GPtrArray **by_label = g_new0(GPtrArray *, lives->len + 1);
    for (unsigned i = 0; i < lives->len; i++)
        lazy_add(&by_label[labels[i]], life_at(lives, i));
    for (unsigned label = 0; label < lives->len; label++) {
        if (by_label[label]) {
            g_ptr_array_sort(by_label[label], compare_places);
            g_ptr_array_add(groups, by_label[label]);
        }
    }
    return groups;
}

bool life_gave_up_before(const Life *life, int64_t at_us) {
    return life->blocks &&
           node_time(life->process->node, g_array_index(life->blocks, Block, 0).event->time_us) <= at_us;
}

void lives_sort_by_begin(GPtrArray *lives) {
    g_ptr_array_sort(lives, compare_begins);
}
