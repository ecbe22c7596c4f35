#include "fdctl/comm/profile.h"

#include <inttypes.h>
#include <string.h>

#include "common/each.h"
#include "common/order.h"
#include "common/phrase.h"
#include "common/text.h"

enum { NAME_BYTES = 1024 };

const StepFigureName step_figure_names[STEP_FIGURES] = {
    {"computing", "Computing"},
    {"communication_not_overlapped", "Communication(Not Overlapped)"},
    {"overlapped", "Overlapped"},
    {"communication", "Communication"},
    {"free", "Free"},
    {"stage", "Stage"},
    {"bubble", "Bubble"},
    {"communication_not_overlapped_and_exclude_receive", "Communication(Not Overlapped and Exclude Receive)"},
    {"preparing", "Preparing"},
};

static guint hash_operator(const void *key) {
    const Operator *op = key;
    return (g_str_hash(op->name) * 31 + g_direct_hash(op->group)) * 31 + (guint)op->step;
}

static gboolean same_operator(const void *a, const void *b) {
    const Operator *x = a, *y = b;
    return x->step == y->step && x->group == y->group && strcmp(x->name, y->name) == 0;
}

static void free_record(void *record) {
    traffic_clear(&((OpRecord *)record)->traffic);
    g_free(record);
}

Profile *profile_new(void) {
    Pool *pool = pool_new();
    Profile *profile = POOL_NEW(pool, Profile);
    *profile = (Profile){
        .pool = pool,
        .ranks = pool_list(pool),
        .groups = pool_list(pool),
        .operators = pool_list(pool),
        .steps = pool_array(pool, sizeof(int)),
        .chip = "",
        .notes = pool_list(pool),
        .group_by_key = g_hash_table_new(g_str_hash, g_str_equal),
        .operator_set = g_hash_table_new(hash_operator, same_operator),
        .rank_by_id = pool_table(pool),
    };
    return profile;
}

void profile_free(Profile *profile) {
    g_hash_table_unref(profile->group_by_key);
    g_hash_table_unref(profile->operator_set);
    pool_free(profile->pool);
}

const char *profile_name(const char *text) {
    if (strlen(text) <= NAME_BYTES && g_utf8_validate(text, -1, NULL))
        return g_intern_string(text);
    g_autofree char *clean = text_clean(span_of(text), NAME_BYTES);
    return g_intern_string(clean);
}

void profile_note(Profile *profile, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    const char *text = phrase_v(profile->pool, format, arguments);
    va_end(arguments);
    g_autofree char *english = text_one_line(text), *chinese = text_one_line(phrase_chinese(profile->pool, text));
    if (!g_ptr_array_find_with_equal_func(profile->notes, english, g_str_equal, NULL))
        g_ptr_array_add(profile->notes, (char *)phrase_pair(profile->pool, english, chinese));
}

ProfileRank *profile_rank_new(Profile *profile, const char *folder) {
    Pool *pool = profile->pool;
    ProfileRank *rank = POOL_NEW(pool, ProfileRank);
    *rank = (ProfileRank){
        .id = NO_RANK,
        .device = NO_RANK,
        .folder = pool_string(pool, folder),
        .files = {.kernel_csvs = pool_list(pool), .traces = pool_list(pool)},
        .host = "",
        .host_uid = "",
        .costly_settings = pool_list(pool),
        .records = pool_list(pool),
        .cells = pool_array(pool, sizeof(Cell)),
        .steps = pool_array(pool, sizeof(StepTimes)),
    };
    g_ptr_array_set_free_func(rank->records, free_record);
    return rank;
}

void profile_add_rank(Profile *profile, ProfileRank *rank) {
    g_ptr_array_add(profile->ranks, rank);
    g_hash_table_insert(profile->rank_by_id, GINT_TO_POINTER(rank->id), rank);
}

ProfileRank *profile_rank(const Profile *profile, int id) {
    return g_hash_table_lookup(profile->rank_by_id, GINT_TO_POINTER(id));
}

Group *profile_group(Profile *profile, const char *key) {
    Group *group = g_hash_table_lookup(profile->group_by_key, key);
    if (group || (group = g_hash_table_lookup(profile->group_by_key, key = profile_name(key))))
        return group;
    group = POOL_NEW(profile->pool, Group);
    *group = (Group){.key = key,
                     .id = "",
                     .role = "",
                     .members = pool_array(profile->pool, sizeof(int)),
                     .positions = pool_table(profile->pool),
                     .captured = pool_array(profile->pool, sizeof(int))};
    g_ptr_array_add(profile->groups, group);
    g_hash_table_insert(profile->group_by_key, (char *)key, group);
    return group;
}

static Operator *find_operator(Profile *profile, Operator wanted) {
    Operator *op = g_hash_table_lookup(profile->operator_set, &wanted);
    if (op)
        return op;
    wanted.name = profile_name(wanted.name);
    if ((op = g_hash_table_lookup(profile->operator_set, &wanted)))
        return op;
    op = POOL_NEW(profile->pool, Operator);
    *op = wanted;
    op->records = pool_list(profile->pool);
    g_hash_table_add(profile->operator_set, op);
    g_ptr_array_add(profile->operators, op);
    return op;
}

OpRecord *profile_record(Profile *profile, ProfileRank *rank, int step, const char *name, const char *group_key) {
    Operator *op =
        find_operator(profile, (Operator){.step = step, .name = name, .group = profile_group(profile, group_key)});
    OpRecord *record = op->records->len ? op->records->pdata[op->records->len - 1] : NULL;
    if (record && record->rank == rank)
        return record;
    record = g_new(OpRecord, 1);
    *record = (OpRecord){.op = op, .rank = rank};
    g_ptr_array_add(op->records, record);
    g_ptr_array_add(rank->records, record);
    return record;
}

Operator *profile_operator_of(const Profile *profile, const Cell *cell) {
    return g_hash_table_lookup(profile->operator_set,
                               &(Operator){.step = cell->step, .name = cell->op_name, .group = cell->group});
}

void rank_drop_records(ProfileRank *rank) {
    EACH (OpRecord, record, rank->records)
        g_ptr_array_set_size(record->op->records, record->op->records->len - 1);
    g_ptr_array_set_size(rank->records, 0);
}

const char *group_key_of(const char *id) {
    uint32_t high = 0, low = 0;
    for (const unsigned char *byte = (const unsigned char *)id; *byte; byte++) {
        high = high * 29 + *byte;
        low = low * 131 + *byte;
    }
    g_autofree char *key = g_strdup_printf("%" PRIu64, (uint64_t)high << 32 | low);
    return g_intern_string(key);
}

int group_rank_at(const Group *group, int position) {
    void *rank;
    if (g_hash_table_lookup_extended(group->positions, GINT_TO_POINTER(position), NULL, &rank))
        return GPOINTER_TO_INT(rank);
    return position >= 0 && (guint)position < group->members->len ? g_array_index(group->members, int, position)
                                                                  : NO_RANK;
}

bool name_is_p2p(const char *op_name) {
    static const char *const prefixes[] = {"hcom_send", "hcom_receive", "hcom_batchsendrecv"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_ascii_strncasecmp(op_name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    }
    return false;
}

const char *step_name(int step) {
    g_autofree char *name = step == NO_STEP ? g_strdup("step") : g_strdup_printf("step%d", step);
    return g_intern_string(name);
}

int step_from_name(const char *name) {
    int step = span_id(span_skip(span_of(name), g_str_has_prefix(name, "step") ? strlen("step") : 0));
    return step >= 0 ? step : NO_STEP;
}

bool rank_has_all_steps(const Profile *profile, const ProfileRank *rank) {
    return rank->steps->len && rank->steps->len == profile->most_steps;
}

double rank_figure_ms(const ProfileRank *rank, StepFigure figure) {
    double total_us = 0;
    EACH_IN_ARRAY (const StepTimes, times, rank->steps)
        total_us += times->us[figure];
    return total_us / 1000;
}

static int compare_starts(const void *a, const void *b) {
    return ORDER((*(OpRecord *const *)a)->start_us, (*(OpRecord *const *)b)->start_us);
}

static int compare_steps(const void *a, const void *b) {
    return ORDER((*(Operator *const *)a)->step, (*(Operator *const *)b)->step);
}

static void add_captured(Group *group, const ProfileRank *rank) {
    if (!group->captured->len || g_array_index(group->captured, int, group->captured->len - 1) != rank->id)
        g_array_append_val(group->captured, rank->id);
}

static void finish_rank(ProfileRank *rank) {
    g_ptr_array_sort(rank->records, compare_starts);
    EACH (OpRecord, record, rank->records)
        add_captured(record->op->group, rank);
    EACH_IN_ARRAY (const Cell, cell, rank->cells) {
        add_captured(cell->group, rank);
        // A copy within the chip proves the position. Without one, the source of any entry is the rank itself.
        void *position = GINT_TO_POINTER(cell->src);
        if (cell->src == cell->dst || !g_hash_table_contains(cell->group->positions, position))
            g_hash_table_insert(cell->group->positions, position, GINT_TO_POINTER(rank->id));
    }
}

static void finish_operators(Profile *profile) {
    GPtrArray *all = profile->operators;
    profile->operators = pool_list(profile->pool);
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
    EACH (const ProfileRank, rank, profile->ranks) {
        EACH_IN_ARRAY (const Cell, cell, rank->cells)
            cell->group->partial |= group_rank_at(cell->group, cell->dst) == NO_RANK;
    }
}

static void place_ranks(Profile *profile) {
    const Layout *layout = &profile->layout;
    EACH (ProfileRank, rank, profile->ranks) {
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
            ProfileRank *rank = profile_rank(profile, g_array_index(members, int, place));
            if (rank)
                rank->stage = MAX(rank->stage, (int)place);
        }
    }
}

void profile_finish(Profile *profile) {
    EACH (ProfileRank, rank, profile->ranks)
        finish_rank(rank);
    finish_operators(profile);
    find_partial_groups(profile);
    if (profile->layout.data)
        place_ranks(profile);
    else
        infer_stages(profile);
    EACH (const ProfileRank, rank, profile->ranks) {
        profile->stage_count = MAX(profile->stage_count, rank->stage + 1);
        profile->most_steps = MAX(profile->most_steps, rank->steps->len);
    }
}
