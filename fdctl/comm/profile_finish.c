// What can be worked out only once every rank is read.
#include "common/each.h"
#include "fdctl/comm/profile.h"
#include "fdctl/comm/statistics.h"

static int compare_starts(const void *a, const void *b) {
    return ORDER((*(Record *const *)a)->start_us, (*(Record *const *)b)->start_us);
}

static int compare_steps(const void *a, const void *b) {
    return ORDER((*(Operator *const *)a)->step, (*(Operator *const *)b)->step);
}

static void enrol(Group *group, const Rank *rank) {
    if (!group->captured->len || g_array_index(group->captured, int, group->captured->len - 1) != rank->id)
        g_array_append_val(group->captured, rank->id);
}

static void finish_rank(Rank *rank) {
    g_ptr_array_sort(rank->records, compare_starts);
    EACH (Record, record, rank->records)
        enrol(record->op->group, rank);
    EACH_IN_ARRAY (const Cell, cell, rank->cells) {
        enrol(cell->group, rank);
        // A copy within the chip proves the position. Without one, the source of any entry is the rank itself.
        void *position = GINT_TO_POINTER(cell->src);
        if (cell->src == cell->dst || !g_hash_table_contains(cell->group->positions, position))
            g_hash_table_insert(cell->group->positions, position, GINT_TO_POINTER(rank->id));
    }
}

static void finish_operators(Profile *profile) {
    g_autoptr(GPtrArray) all = g_steal_pointer(&profile->operators);
    profile->operators = g_ptr_array_new();
    g_ptr_array_sort(all, compare_steps);
    EACH (Operator, op, all) {
        if (!op->records->len)
            continue;
        g_ptr_array_add(profile->operators, op);
        *(name_is_p2p(op->name) ? &op->group->p2p : &op->group->collective) = true;
        if (!profile->steps->len || g_array_index(profile->steps, int, profile->steps->len - 1) != op->step)
            g_array_append_val(profile->steps, op->step);
    }
}

static void find_partial_groups(Profile *profile) {
    EACH (Group, group, profile->groups)
        group->partial = group->captured->len < group->members->len;
    EACH (const Rank, rank, profile->ranks) {
        EACH_IN_ARRAY (const Cell, cell, rank->cells)
            cell->group->partial |= group_rank_at(cell->group, cell->dst) == NO_RANK;
    }
}

static void place_ranks(Profile *profile) {
    const Layout *layout = &profile->layout;
    EACH (Rank, rank, profile->ranks) {
        int replica = rank->id / layout->tensor / layout->context;
        rank->tp_index = rank->id % layout->tensor;
        rank->dp_index = replica % layout->data;
        rank->stage = replica / layout->data;
    }
}

// Without the parallel sizes, a rank's stage is its place in its pipeline group.
static void infer_stages(Profile *profile) {
    EACH (const Group, group, profile->groups) {
        if (!g_str_equal(group->role, "pp") && !(group->p2p && !group->collective && !*group->role))
            continue;
        const GArray *members = group->members->len ? group->members : group->captured;
        for (guint place = 0; place < members->len; place++) {
            Rank *rank = profile_rank(profile, g_array_index(members, int, place));
            if (rank)
                rank->stage = MAX(rank->stage, (int)place);
        }
    }
}

void profile_finish(Profile *profile) {
    EACH (Rank, rank, profile->ranks)
        finish_rank(rank);
    finish_operators(profile);
    find_partial_groups(profile);
    if (profile->layout.data)
        place_ranks(profile);
    else
        infer_stages(profile);
}
