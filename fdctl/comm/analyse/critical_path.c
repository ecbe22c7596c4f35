#include "fdctl/comm/analyse/critical_path.h"

#include <stdlib.h>

#include "common/each.h"
#include "common/error.h"
#include "fdctl/comm/matrix.h"
#include "fdctl/comm/progress.h"
#include "fdctl/comm/read/timeline_read.h"
#include "fdctl/comm/statistics.h"

enum { BACK_TO_BACK_NS = 1000, COMMUNICATION_STREAM = -1 };

typedef struct PathTask {
    const TimedTask *task;
    const CommOp *op; // NULL for a kernel
    int stream;
    const struct PathTask *previous_in_stream;
    int64_t serial_ns;
} PathTask;

static int compare_steps(const void *a, const void *b) {
    return ORDER(((const PathTask *)a)->task->step, ((const PathTask *)b)->task->step);
}

static int compare_ends(const void *a, const void *b) {
    const TimedTask *x = ((const PathTask *)a)->task, *y = ((const PathTask *)b)->task;
    return ORDER(x->end_ns, y->end_ns) ?: ORDER(x->start_ns, y->start_ns);
}

static int compare_starts(const void *a, const void *b) {
    return ORDER(((const PathTask *)a)->task->start_ns, ((const PathTask *)b)->task->start_ns);
}

static int most_serial_first(const void *a, const void *b) {
    return ORDER(((const CriticalOp *)b)->serial_ns, ((const CriticalOp *)a)->serial_ns);
}

// In order of start, only the event that reaches furthest so far can be running alone.
static void measure_serial_time(PathTask *tasks, guint count) {
    qsort(tasks, count, sizeof *tasks, compare_starts);
    PathTask *furthest = tasks;
    int64_t alone_from_ns = tasks->task->start_ns;
    for (PathTask *next = tasks + 1; next < tasks + count; next++) {
        int64_t alone_until_ns = MIN(next->task->start_ns, furthest->task->end_ns);
        furthest->serial_ns += MAX(alone_until_ns - alone_from_ns, 0);
        int64_t both_until_ns = MIN(next->task->end_ns, furthest->task->end_ns);
        alone_from_ns = MAX(alone_from_ns, MAX(both_until_ns, next->task->start_ns));
        furthest = next->task->end_ns > furthest->task->end_ns ? next : furthest;
    }
    furthest->serial_ns += MAX(furthest->task->end_ns - alone_from_ns, 0);
}

static void link_streams(PathTask *tasks, guint count) {
    qsort(tasks, count, sizeof *tasks, compare_ends);
    g_autoptr(GHashTable) last_in_stream = g_hash_table_new(NULL, NULL);
    for (PathTask *entry = tasks; entry < tasks + count; entry++) {
        entry->previous_in_stream = g_hash_table_lookup(last_in_stream, GINT_TO_POINTER(entry->stream));
        g_hash_table_insert(last_in_stream, GINT_TO_POINTER(entry->stream), entry);
    }
}

static const PathTask *predecessor(const PathTask *first, const PathTask *entry) {
    const PathTask *previous = entry->previous_in_stream;
    if (previous && entry->task->start_ns - previous->task->end_ns <= BACK_TO_BACK_NS)
        return previous;
    for (previous = entry; previous > first;) {
        if ((--previous)->task->end_ns <= entry->task->start_ns)
            return previous;
    }
    return NULL;
}

static void walk_step(void *first, guint count, void *critical) {
    PathTask *tasks = first;
    measure_serial_time(tasks, count);
    link_streams(tasks, count);
    g_autoptr(GArray) chain = ARRAY_OF(CriticalOp);
    for (const PathTask *entry = tasks + count - 1; entry; entry = predecessor(tasks, entry)) {
        if (entry->op && !name_is_p2p(entry->task->name))
            g_array_append_vals(chain, &(CriticalOp){entry->op, entry->serial_ns}, 1);
    }
    g_array_sort(chain, most_serial_first);
    g_array_append_vals(critical, chain->data, MIN(chain->len, CRITICAL_OPERATORS));
}

GArray *critical_path(const Timeline *timeline) {
    g_autoptr(GArray) tasks = ARRAY_OF(PathTask);
    EACH_IN_ARRAY (const TimedTask, kernel, timeline->kernels)
        g_array_append_vals(tasks, &(PathTask){.task = kernel, .stream = kernel->stream}, 1);
    EACH_IN_ARRAY (const CommOp, op, timeline->ops)
        g_array_append_vals(tasks, &(PathTask){.task = &op->task, .op = op, .stream = COMMUNICATION_STREAM}, 1);
    GArray *critical = ARRAY_OF(CriticalOp);
    array_each_run(tasks, compare_steps, walk_step, critical);
    return critical;
}

GPtrArray *critical_operators(Profile *profile, ProfileRank *rank) {
    g_autoptr(Timeline) timeline = timeline_read(profile, rank, TIMELINE_STEPS | TIMELINE_KERNELS);
    if (!timeline->kernels->len)
        return NULL;
    g_autoptr(GHashTable) matches = timeline_match(timeline, rank);
    g_autoptr(GHashTable) operator_of = g_hash_table_new(NULL, NULL);
    EACH (const OpRecord, record, rank->records)
        g_hash_table_insert(operator_of, g_hash_table_lookup(matches, record), record->op);
    g_autoptr(GArray) critical = critical_path(timeline);
    GPtrArray *operators = g_ptr_array_new();
    EACH_IN_ARRAY (const CriticalOp, entry, critical) {
        if (g_hash_table_contains(operator_of, entry->op))
            g_ptr_array_add(operators, g_hash_table_lookup(operator_of, entry->op));
    }
    return operators;
}

static void add_picked_cells(const Profile *profile, const ProfileRank *rank, GHashTable *operators, GArray *cells) {
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    EACH_IN_ARRAY (const Cell, pick, rank->cells) {
        const Operator *op = profile_operator_of(profile, pick);
        if (!g_hash_table_contains(operators, op) ||
            !g_hash_table_add(seen, g_strdup_printf("%p %d %d", (const void *)op, pick->dst, pick->link)))
            continue;
        Cell cell = *pick;
        cell.name = op->name;
        g_array_append_val(cells, cell);
    }
}

GArray *operator_cells(Profile *profile, ProfileRank *rank, GHashTable *operators) {
    GArray *cells = ARRAY_OF(Cell);
    g_autoptr(Timeline) timeline = timeline_read(profile, rank, TIMELINE_SUBTASKS);
    if (!timeline->subtasks->len) {
        add_picked_cells(profile, rank, operators, cells);
        return cells;
    }
    g_autoptr(GHashTable) matches = timeline_match(timeline, rank);
    EACH (const OpRecord, record, rank->records) {
        const CommOp *op = g_hash_table_lookup(matches, record);
        if (!op || !g_hash_table_contains(operators, record->op))
            continue;
        g_auto(OpDetail) detail = timeline_detail(timeline, op);
        op_detail_add_cells(&detail, record->op, cells);
    }
    return cells;
}

bool keep_critical_path(Profile *profile, ProfileRank *rank, GError **error) {
    g_autoptr(GPtrArray) critical = critical_operators(profile, rank);
    if (!critical)
        return error_set(error,
                         "the critical path needs the timeline database or kernel_details.csv of rank %d; choose "
                         "another with --rank_id",
                         rank->id);
    g_autoptr(GHashTable) kept = g_hash_table_new(NULL, NULL);
    EACH (Operator, op, critical)
        g_hash_table_add(kept, op);
    EACH (Operator, op, profile->operators)
        op->left_out = !g_hash_table_contains(kept, op);
    for (guint i = 0; i < profile->ranks->len; i++) {
        ProfileRank *each = profile->ranks->pdata[i];
        progress_show(N_("Reading links"), i, profile->ranks->len);
        g_autoptr(GArray) cells = operator_cells(profile, each, kept);
        cells_pick(cells, g_array_set_size(each->cells, 0));
    }
    return true;
}
