#include "fdctl/comm/analyse/critical_path.h"

#include <stdlib.h>

#include "common/each.h"
#include "fdctl/comm/read/timeline_read.h"
#include "fdctl/comm/statistics.h"

enum { BACK_TO_BACK_NS = 1000, COMMUNICATION_LANE = -1 };

typedef struct Event {
    const Task *task;
    const CommOp *op; // NULL for a kernel
    int lane;
    const struct Event *previous_in_lane;
    int64_t serial_ns;
} Event;

static int compare_steps(const void *a, const void *b) {
    return ORDER(((const Event *)a)->task->step, ((const Event *)b)->task->step);
}

static int compare_ends(const void *a, const void *b) {
    const Task *x = ((const Event *)a)->task, *y = ((const Event *)b)->task;
    return ORDER(x->end_ns, y->end_ns) ?: ORDER(x->start_ns, y->start_ns);
}

static int compare_starts(const void *a, const void *b) {
    return ORDER(((const Event *)a)->task->start_ns, ((const Event *)b)->task->start_ns);
}

static int most_serial_first(const void *a, const void *b) {
    return ORDER(((const CriticalOp *)b)->serial_ns, ((const CriticalOp *)a)->serial_ns);
}

// In order of start, only the event that reaches furthest so far can be running alone.
static void measure_serial_time(Event *events, guint count) {
    qsort(events, count, sizeof *events, compare_starts);
    Event *furthest = events;
    int64_t alone_from_ns = events->task->start_ns;
    for (Event *next = events + 1; next < events + count; next++) {
        int64_t alone_until_ns = MIN(next->task->start_ns, furthest->task->end_ns);
        furthest->serial_ns += MAX(alone_until_ns - alone_from_ns, 0);
        int64_t both_until_ns = MIN(next->task->end_ns, furthest->task->end_ns);
        alone_from_ns = MAX(alone_from_ns, MAX(both_until_ns, next->task->start_ns));
        furthest = next->task->end_ns > furthest->task->end_ns ? next : furthest;
    }
    furthest->serial_ns += MAX(furthest->task->end_ns - alone_from_ns, 0);
}

static void link_lanes(Event *events, guint count) {
    qsort(events, count, sizeof *events, compare_ends);
    g_autoptr(GHashTable) last_in_lane = g_hash_table_new(NULL, NULL);
    for (Event *event = events; event < events + count; event++) {
        event->previous_in_lane = g_hash_table_lookup(last_in_lane, GINT_TO_POINTER(event->lane));
        g_hash_table_insert(last_in_lane, GINT_TO_POINTER(event->lane), event);
    }
}

static const Event *predecessor(const Event *first, const Event *event) {
    const Event *previous = event->previous_in_lane;
    if (previous && event->task->start_ns - previous->task->end_ns <= BACK_TO_BACK_NS)
        return previous;
    for (previous = event; previous > first;) {
        if ((--previous)->task->end_ns <= event->task->start_ns)
            return previous;
    }
    return NULL;
}

static void walk_step(void *first, guint count, void *critical) {
    Event *events = first;
    measure_serial_time(events, count);
    link_lanes(events, count);
    g_autoptr(GArray) chain = ARRAY_OF(CriticalOp);
    for (const Event *event = events + count - 1; event; event = predecessor(events, event)) {
        if (event->op && !name_is_p2p(event->task->name))
            g_array_append_vals(chain, &(CriticalOp){event->op, event->serial_ns}, 1);
    }
    g_array_sort(chain, most_serial_first);
    g_array_append_vals(critical, chain->data, MIN(chain->len, CRITICAL_OPERATORS));
}

GArray *critical_path(const Timeline *timeline) {
    g_autoptr(GArray) events = ARRAY_OF(Event);
    EACH_IN_ARRAY (const Task, kernel, timeline->kernels)
        g_array_append_vals(events, &(Event){.task = kernel, .lane = kernel->stream}, 1);
    EACH_IN_ARRAY (const CommOp, op, timeline->ops)
        g_array_append_vals(events, &(Event){.task = &op->task, .op = op, .lane = COMMUNICATION_LANE}, 1);
    GArray *critical = ARRAY_OF(CriticalOp);
    array_each_run(events, compare_steps, walk_step, critical);
    return critical;
}

GPtrArray *critical_operators(Profile *profile, Rank *rank) {
    g_autoptr(Timeline) timeline = timeline_read(profile, rank, TIMELINE_STEPS | TIMELINE_KERNELS);
    if (!timeline->kernels->len)
        return NULL;
    g_autoptr(GHashTable) matches = timeline_match(timeline, rank);
    g_autoptr(GHashTable) operator_of = g_hash_table_new(NULL, NULL);
    EACH (const Record, record, rank->records)
        g_hash_table_insert(operator_of, g_hash_table_lookup(matches, record), record->op);
    g_autoptr(GArray) critical = critical_path(timeline);
    GPtrArray *operators = g_ptr_array_new();
    EACH_IN_ARRAY (const CriticalOp, entry, critical) {
        if (g_hash_table_contains(operator_of, entry->op))
            g_ptr_array_add(operators, g_hash_table_lookup(operator_of, entry->op));
    }
    return operators;
}
