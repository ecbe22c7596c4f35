#include "fdctl/comm/verdict/coverage.h"

#include "common/each.h"
#include "common/limits.h"
#include "fdctl/comm/format.h"
#include "fdctl/comm/statistics.h"

bool record_is_timed(const OpRecord *record) {
    return record->traffic.elapse_ms > 0;
}

// The members of an operator's group, or without metadata the ranks that were seen in it.
static const GArray *expected_ranks(const Operator *op) {
    return op->group->members->len > op->group->captured->len ? op->group->members : op->group->captured;
}

static bool has_unknown_members(const Group *group) {
    return group->partial && !group->members->len && group->captured->len;
}

bool operator_lacks_ranks(const Operator *op) {
    guint timed = 0;
    EACH (const OpRecord, record, op->records)
        timed += record_is_timed(record);
    return !name_is_p2p(op->name) && timed && (op->group->partial || timed < expected_ranks(op)->len);
}

// Both lists are in the order of the ranks.
static void add_without_record(const Operator *op, const GArray *expected, GArray *ranks) {
    guint next = 0;
    OpRecord *const *records = (OpRecord *const *)op->records->pdata;
    EACH_IN_ARRAY (const int, rank, expected) {
        while (next < op->records->len && records[next]->rank->id < *rank)
            next++;
        if (next == op->records->len || records[next]->rank->id != *rank || !record_is_timed(records[next]))
            g_array_append_val(ranks, *rank);
    }
}

bool operator_add_absent_ranks(const Operator *op, GArray *ranks) {
    add_without_record(op, expected_ranks(op), ranks);
    return !has_unknown_members(op->group);
}

// A lacking operator can hide as much time as it took the others.
static void add_hidden_time(const Operator *op, const GArray *expected, GHashTable *hidden_ms) {
    double longest_ms = 0;
    EACH (const OpRecord, record, op->records)
        longest_ms = MAX(longest_ms, record->traffic.elapse_ms);
    g_autoptr(GArray) absent = ARRAY_OF(int);
    add_without_record(op, expected, absent);
    EACH_IN_ARRAY (const int, rank, absent) {
        double *sum = g_hash_table_lookup(hidden_ms, GINT_TO_POINTER(*rank));
        if (!sum)
            g_hash_table_insert(hidden_ms, GINT_TO_POINTER(*rank), sum = g_new0(double, 1));
        *sum += longest_ms;
    }
}

// The operator's expected ranks that have a folder. A group may have thousands that have none.
static const GArray *ranks_with_folders(const Profile *profile, const Operator *op, GHashTable *by_group) {
    GArray *ranks = g_hash_table_lookup(by_group, op->group);
    if (ranks)
        return ranks;
    g_hash_table_insert(by_group, op->group, ranks = ARRAY_OF(int));
    const GArray *expected = expected_ranks(op);
    EACH_IN_ARRAY (const int, rank, expected)
        if (profile_rank(profile, *rank))
            g_array_append_val(ranks, *rank);
    return ranks;
}

// Ranks are numbered from 0, so every lower one exists.
static int least_rank_count(const Profile *profile) {
    const ProfileRank *last = profile->ranks->pdata[profile->ranks->len - 1];
    int count = MAX(profile->world_size, last->id + 1);
    EACH (const Group, group, profile->groups)
        EACH_IN_ARRAY (const int, member, group->members)
            count = *member < LIMIT_JOB_RANKS ? MAX(count, *member + 1) : count;
    return count;
}

GArray *coverage_unread_ranks(const CommVerdict *verdict) {
    const Profile *profile = verdict->profile;
    g_autoptr(GHashTable) hidden_ms = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autoptr(GHashTable) by_group = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    EACH (const Operator, op, profile->operators)
        if (operator_lacks_ranks(op))
            add_hidden_time(op, ranks_with_folders(profile, op, by_group), hidden_ms);
    GArray *unread = ARRAY_OF(int);
    for (int id = 0, count = least_rank_count(profile); id < count; id++) {
        const ProfileRank *rank = profile_rank(profile, id);
        const double *ms = g_hash_table_lookup(hidden_ms, GINT_TO_POINTER(id));
        if (!rank || !rank->records->len || (ms && *ms >= comm_threshold_ms(verdict, NOTABLE_SHARE)))
            g_array_append_val(unread, id);
    }
    return unread;
}

static int compare_ranks(const void *a, const void *b) {
    return ORDER(*(const int *)a, *(const int *)b);
}

bool coverage_is_unread(const CommVerdict *verdict, int rank) {
    return g_array_binary_search(verdict->unread, &rank, compare_ranks, NULL);
}

static bool lacks_detail(G_GNUC_UNUSED const Profile *profile, const ProfileRank *rank) {
    return !rank->has_detail;
}

static bool lacks_links(G_GNUC_UNUSED const Profile *profile, const ProfileRank *rank) {
    return !rank->cells->len;
}

static bool lacks_steps(const Profile *profile, const ProfileRank *rank) {
    return profile->stage_count > 1 && !rank_has_all_steps(profile, rank);
}

// NULL if no rank lacks it.
static const char *ranks_lacking(const Profile *profile, bool (*lacks)(const Profile *, const ProfileRank *)) {
    g_autoptr(GArray) lacking = ARRAY_OF(int);
    EACH (const ProfileRank, rank, profile->ranks)
        if (lacks(profile, rank))
            g_array_append_val(lacking, rank->id);
    return lacking->len ? ranks_phrase(profile->pool, lacking) : NULL;
}

// What a rank whose operators were read may still lack.
static const char *doubt_beyond_cards(const Profile *profile) {
    Pool *pool = profile->pool;
    const char *who = ranks_lacking(profile, lacks_detail);
    if (who)
        return phrase(pool, "Undetermined: without Level1 data of %s, the links cannot be judged.", who);
    who = ranks_lacking(profile, lacks_links);
    if (who)
        return phrase(pool, "Undetermined: without the communication matrix of %s, the links cannot be judged.", who);
    who = ranks_lacking(profile, lacks_steps);
    return who ? phrase(pool, "Undetermined: without the step times of %s, the pipeline stages cannot be judged.", who)
               : NULL;
}

const char *coverage_doubt(const Profile *profile, const GArray *unread) {
    bool compared = false, has_unknown_ranks = false;
    EACH (const Operator, op, profile->operators)
        compared |= op->records->len > 1;
    EACH (const Group, group, profile->groups)
        has_unknown_ranks |= has_unknown_members(group);
    if (!compared)
        return N_("Undetermined: no communication operator was captured on two ranks or more.");
    if (unread->len)
        return phrase(profile->pool,
                      "Undetermined: the operators of %s were not read in full, and a slow card or link may be there.",
                      ranks_phrase(profile->pool, unread));
    if (has_unknown_ranks)
        return N_("Undetermined: some ranks of the job were not captured, and a slow card or link may be there.");
    return doubt_beyond_cards(profile);
}
