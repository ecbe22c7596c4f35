#include "fdctl/comm/analyse/arrivals.h"

#include "common/each.h"
#include "fdctl/comm/progress.h"
#include "fdctl/comm/read/timeline_read.h"
#include "fdctl/comm/statistics.h"

// The operators of one name and group.
typedef struct {
    const char *name, *group_key;
    GPtrArray *turns;
    const ProfileRank *rank; // the last to have come here
    guint next_turn;         // of that rank
} OpTurns;

static guint hash_turns(const void *key) {
    return g_direct_hash(((const OpTurns *)key)->name) * 31 + g_direct_hash(((const OpTurns *)key)->group_key);
}

static gboolean same_turns(const void *a, const void *b) {
    const OpTurns *x = a, *y = b;
    return x->name == y->name && x->group_key == y->group_key;
}

static void free_turns(void *named) {
    g_ptr_array_unref(((OpTurns *)named)->turns);
    g_free(named);
}

static void add_arrival(GHashTable *by_name, GPtrArray *operators, const Arrival *arrival) {
    OpTurns wanted = {.name = arrival->op.task.name, .group_key = arrival->op.group_key};
    OpTurns *named = g_hash_table_lookup(by_name, &wanted);
    if (!named) {
        wanted.turns = g_ptr_array_new();
        g_hash_table_add(by_name, named = g_memdup2(&wanted, sizeof wanted));
    }
    if (named->rank != arrival->rank)
        named->next_turn = 0;
    named->rank = arrival->rank;
    if (named->next_turn == named->turns->len) {
        g_ptr_array_add(operators, ARRAY_OF(Arrival));
        g_ptr_array_add(named->turns, operators->pdata[operators->len - 1]);
    }
    g_array_append_vals(named->turns->pdata[named->next_turn++], arrival, 1);
}

GPtrArray *arrivals_read(Profile *profile, int step, const char *names) {
    GPtrArray *operators = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GHashTable) by_name = g_hash_table_new_full(hash_turns, same_turns, free_turns, NULL);
    for (guint i = 0; i < profile->ranks->len; i++) {
        ProfileRank *rank = profile->ranks->pdata[i];
        progress_show("Matching operators", i, profile->ranks->len);
        g_autoptr(GArray) ops = timeline_read_operators(profile, rank, step, names);
        EACH_IN_ARRAY (const CommOp, op, ops)
            add_arrival(by_name, operators, &(Arrival){rank, *op});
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
