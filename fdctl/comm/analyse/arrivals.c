#include "fdctl/comm/analyse/arrivals.h"

#include <math.h>
#include <string.h>

#include "common/each.h"
#include "common/pool.h"
#include "fdctl/comm/progress.h"
#include "fdctl/comm/read/timeline_read.h"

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

static void add_arrival(Pool *pool, GHashTable *by_name, GPtrArray *operators, const Arrival *arrival) {
    OpTurns wanted = {.name = arrival->op.task.name, .group_key = arrival->op.group_key};
    OpTurns *named = g_hash_table_lookup(by_name, &wanted);
    if (!named) {
        wanted.turns = pool_list(pool);
        g_hash_table_add(by_name, named = pool_copy(pool, &wanted, sizeof wanted));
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
    g_autoptr(Pool) pool = pool_new();
    g_autoptr(GHashTable) by_name = g_hash_table_new(hash_turns, same_turns);
    for (guint i = 0; i < profile->ranks->len; i++) {
        ProfileRank *rank = profile->ranks->pdata[i];
        progress_show(N_("Matching operators"), i, profile->ranks->len);
        g_autoptr(GArray) ops = timeline_read_operators(profile, rank, step, names);
        EACH_IN_ARRAY (const CommOp, op, ops)
            add_arrival(pool, by_name, operators, &(Arrival){rank, *op});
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

enum { DIXON_FEWEST = 3, DIXON_MOST = 100, FAR_DEVIATIONS = 3 };

// In thousandths, for each sample size from DIXON_FEWEST.
static const short dixon_critical[DIXON_MOST - DIXON_FEWEST + 1] = {
    994, 920, 823, 744, 680, 723, 676, 638, 707, 675, 649, 672, 649, 629, 611, 595, 580, 568, 556, 545,
    536, 526, 519, 510, 503, 496, 489, 484, 478, 473, 468, 463, 458, 454, 450, 446, 442, 439, 435, 432,
    429, 425, 423, 420, 417, 414, 412, 409, 407, 405, 402, 400, 398, 396, 394, 392, 391, 388, 387, 385,
    383, 382, 380, 379, 377, 376, 374, 372, 371, 370, 368, 368, 366, 365, 364, 363, 361, 360, 359, 358,
    356, 356, 355, 353, 352, 352, 351, 350, 349, 348, 347, 346, 345, 344, 344, 343, 341, 341};

bool dixon_rejects_smallest(const GArray *sorted) {
    const double *x = (const double *)(void *)sorted->data;
    guint n = sorted->len, distinct = 1;
    for (guint i = 1; i < n; i++)
        distinct += x[i] != x[i - 1];
    if (n < DIXON_FEWEST || n > DIXON_MOST || distinct <= DIXON_FEWEST)
        return false;
    guint neighbour = n <= 10 ? 1 : 2, trimmed = n <= 7 ? 0 : n <= 13 ? 1 : 2;
    return quotient(x[neighbour] - x[0], x[n - 1 - trimmed] - x[0]) * 1000 > dixon_critical[n - DIXON_FEWEST];
}

static const CommOp *op_of(const GArray *arrivals) {
    return &g_array_index(arrivals, Arrival, 0).op;
}

static void vote(const GArray *arrivals, GArray *slow_ops) {
    g_autoptr(GArray) sample = ARRAY_OF(double);
    EACH_IN_ARRAY (const Arrival, arrival, arrivals)
        sample_add(sample, arrival_duration_ns(arrival));
    Statistics spread = sample_statistics(sample);
    bool many = sample->len > DIXON_MOST;
    double far_ns = FAR_DEVIATIONS * spread.deviation;
    const Arrival *shortest = arrivals_shortest(arrivals);
    bool shortest_is_late = many ? spread.max > spread.mean + far_ns : dixon_rejects_smallest(sample);
    EACH_IN_ARRAY (const Arrival, arrival, arrivals) {
        if ((arrival == shortest && shortest_is_late) || (many && arrival_duration_ns(arrival) < spread.mean - far_ns))
            g_array_append_vals(slow_ops, &(SlowOp){arrival, spread}, 1);
    }
}

GArray *outliers_slow_ops(const GPtrArray *operators) {
    // An operator that some ranks lack, as at the edge of a capture, may lack the very rank that was late.
    g_autoptr(GHashTable) group_sizes = g_hash_table_new(NULL, NULL);
    EACH (const GArray, arrivals, operators) {
        char *key = (char *)op_of(arrivals)->group_key;
        if (arrivals->len > GPOINTER_TO_UINT(g_hash_table_lookup(group_sizes, key)))
            g_hash_table_insert(group_sizes, key, GUINT_TO_POINTER(arrivals->len));
    }
    GArray *slow_ops = ARRAY_OF(SlowOp);
    EACH (const GArray, arrivals, operators) {
        const CommOp *op = op_of(arrivals);
        if (!name_is_p2p(op->task.name) &&
            arrivals->len == GPOINTER_TO_UINT(g_hash_table_lookup(group_sizes, op->group_key)))
            vote(arrivals, slow_ops);
    }
    return slow_ops;
}

static int compare_kinds(const void *a, const void *b) {
    const GArray *x = *(GArray *const *)a, *y = *(GArray *const *)b;
    return strcmp(op_of(x)->type, op_of(y)->type) ?: ORDER(op_of(x)->bytes, op_of(y)->bytes) ?: ORDER(x->len, y->len);
}

static void judge_bucket(void *first, guint count, void *buckets) {
    GArray **operators = first;
    SlowBucket bucket = {.longest = arrivals_longest(*operators), .shortest = arrivals_shortest(*operators)};
    g_autoptr(GArray) sample = ARRAY_OF(double);
    for (guint i = 0; i < count; i++) {
        const Arrival *longest = arrivals_longest(operators[i]), *shortest = arrivals_shortest(operators[i]);
        for (guint rank = 0; rank < operators[i]->len; rank++)
            sample_add(sample, arrival_duration_ns(shortest));
        if (arrival_duration_ns(longest) > arrival_duration_ns(bucket.longest))
            bucket.longest = longest;
        if (arrival_duration_ns(shortest) < arrival_duration_ns(bucket.shortest))
            bucket.shortest = shortest;
    }
    Statistics spread = bucket.transmit_ns = sample_statistics(sample);
    bucket.offset_ratio = quotient(fmax(spread.max - spread.mean, spread.mean - spread.min), spread.sample_deviation);
    if (bucket.offset_ratio <= FAR_DEVIATIONS)
        return;
    bucket.operators = g_ptr_array_new();
    for (guint i = 0; i < count; i++)
        g_ptr_array_add(bucket.operators, operators[i]);
    g_array_append_val(buckets, bucket);
}

static int furthest_first(const void *a, const void *b) {
    return ORDER(((const SlowBucket *)b)->offset_ratio, ((const SlowBucket *)a)->offset_ratio);
}

static void clear_bucket(void *bucket) {
    g_ptr_array_unref(((SlowBucket *)bucket)->operators);
}

GArray *outliers_slow_buckets(const GPtrArray *operators, guint count) {
    g_autoptr(GArray) sized = ARRAY_OF(GArray *);
    EACH (const GArray, arrivals, operators) {
        if (!name_is_p2p(op_of(arrivals)->task.name) && *op_of(arrivals)->type)
            g_array_append_val(sized, arrivals);
    }
    GArray *buckets = ARRAY_OF(SlowBucket);
    g_array_set_clear_func(buckets, clear_bucket);
    array_each_run(sized, compare_kinds, judge_bucket, buckets);
    g_array_sort(buckets, furthest_first);
    return g_array_set_size(buckets, MIN(count, buckets->len));
}
