#include "fdctl/comm/analyse/arrivals.h"

#include "common/each.h"
#include "fdctl/comm/progress.h"
#include "fdctl/comm/read/timeline_read.h"
#include "fdctl/comm/statistics.h"

// The operators of one name and group.
typedef struct {
    const char *name, *group_key;
    GPtrArray *turns;
    const Rank *rank; // the last to have come here
    guint next_turn;  // of that rank
} Series;

static guint hash_series(const void *key) {
    return g_direct_hash(((const Series *)key)->name) * 31 + g_direct_hash(((const Series *)key)->group_key);
}

static gboolean same_series(const void *a, const void *b) {
    const Series *x = a, *y = b;
    return x->name == y->name && x->group_key == y->group_key;
}

static void free_series(void *series) {
    g_ptr_array_unref(((Series *)series)->turns);
    g_free(series);
}

static void add_arrival(GHashTable *all_series, GPtrArray *operators, const Arrival *arrival) {
    Series wanted = {.name = arrival->op.task.name, .group_key = arrival->op.group_key};
    Series *series = g_hash_table_lookup(all_series, &wanted);
    if (!series) {
        wanted.turns = g_ptr_array_new();
        g_hash_table_add(all_series, series = g_memdup2(&wanted, sizeof wanted));
    }
    if (series->rank != arrival->rank)
        series->next_turn = 0;
    series->rank = arrival->rank;
    if (series->next_turn == series->turns->len) {
        g_ptr_array_add(operators, ARRAY_OF(Arrival));
        g_ptr_array_add(series->turns, operators->pdata[operators->len - 1]);
    }
    g_array_append_vals(series->turns->pdata[series->next_turn++], arrival, 1);
}

GPtrArray *arrivals_read(Profile *profile, int step, const char *names) {
    GPtrArray *operators = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GHashTable) all_series = g_hash_table_new_full(hash_series, same_series, free_series, NULL);
    for (guint i = 0; i < profile->ranks->len; i++) {
        Rank *rank = profile->ranks->pdata[i];
        progress_show("Matching operators", i, profile->ranks->len);
        g_autoptr(GArray) ops = timeline_read_operators(profile, rank, step, names);
        EACH_IN_ARRAY (const CommOp, op, ops)
            add_arrival(all_series, operators, &(Arrival){rank, *op});
    }
    return operators;
}

int64_t arrival_duration_ns(const Arrival *arrival) {
    return task_duration_ns(&arrival->op.task);
}

static const Arrival *extreme(const GArray *arrivals, int direction) {
    const Arrival *found = &g_array_index(arrivals, Arrival, 0);
    EACH_IN_ARRAY (const Arrival, arrival, arrivals) {
        if (ORDER(arrival_duration_ns(arrival), arrival_duration_ns(found)) == direction)
            found = arrival;
    }
    return found;
}

const Arrival *arrivals_shortest(const GArray *arrivals) {
    return extreme(arrivals, -1);
}

const Arrival *arrivals_longest(const GArray *arrivals) {
    return extreme(arrivals, 1);
}
