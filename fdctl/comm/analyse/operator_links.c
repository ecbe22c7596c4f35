#include "fdctl/comm/analyse/operator_links.h"

#include "common/each.h"
#include "common/error.h"
#include "fdctl/comm/analyse/critical_path.h"
#include "fdctl/comm/matrix.h"
#include "fdctl/comm/progress.h"
#include "fdctl/comm/read/timeline_read.h"
#include "fdctl/comm/statistics.h"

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
        progress_show("Reading links", i, profile->ranks->len);
        g_autoptr(GArray) cells = operator_cells(profile, each, kept);
        cells_pick(cells, g_array_set_size(each->cells, 0));
    }
    return true;
}
