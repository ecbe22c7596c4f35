// The rule about operators in which every rank that was read waits for one that was not.
#include "common/each.h"
#include "fdctl/comm/format.h"
#include "fdctl/comm/progress.h"
#include "fdctl/comm/statistics.h"
#include "fdctl/comm/verdict/coverage.h"

static const double MOSTLY = 0.7; // of the elapse time

// What the captured ranks of one operator agree on.
typedef struct {
    const Operator *op;
    double wait_ms; // the least of their longest waits; 0 if one of them did not mostly wait
    int position;   // whom they all waited for, or NO_RANK
} OutsideWait;

// The longest wait on any plane. The summary knows only of the master plane, and not whom it waited for.
static OutsideWait longest_wait(const CommVerdict *verdict, const OpRecord *record, const Timeline *timeline,
                                const CommOp *op) {
    OutsideWait longest = {record->op, record->traffic.sync_ms, NO_RANK};
    if (!op)
        return longest;
    g_auto(OpDetail) detail = timeline_detail(timeline, op);
    double longest_ms = 0;
    EACH_IN_ARRAY (const Subtask, wait, detail.waits) {
        double wait_ms = (wait->end_ns - wait->start_ns) / NS_PER_MS;
        if (wait->dst == wait->src || wait_ms <= longest_ms)
            continue;
        longest.wait_ms = longest_ms = wait_ms;
        const Group *group = record->op->group;
        bool was_read = g_hash_table_contains(group->positions, GINT_TO_POINTER(wait->dst)) &&
                        !coverage_is_unread(verdict, group_rank_at(group, wait->dst));
        longest.position = was_read ? NO_RANK : wait->dst;
    }
    return longest;
}

static void add_waits(const CommVerdict *verdict, ProfileRank *rank, GHashTable *lacking) {
    GHashTable *waits = verdict->waited_outside;
    g_autoptr(Timeline) timeline = NULL;
    g_autoptr(GHashTable) matches = NULL;
    EACH (const OpRecord, record, rank->records) {
        if (!g_hash_table_contains(lacking, record->op) || !record_is_timed(record))
            continue;
        if (!timeline) {
            timeline = timeline_read(verdict->profile, rank, TIMELINE_SUBTASKS);
            matches = timeline_match(timeline, rank);
        }
        OutsideWait own = longest_wait(verdict, record, timeline, g_hash_table_lookup(matches, record));
        own.wait_ms = own.wait_ms >= MOSTLY * record->traffic.elapse_ms ? own.wait_ms : 0;
        OutsideWait *shared = g_hash_table_lookup(waits, record->op);
        if (!shared)
            g_hash_table_insert(waits, record->op, shared = g_memdup2(&own, sizeof own));
        shared->wait_ms = MIN(shared->wait_ms, own.wait_ms);
        shared->position = shared->position == own.position ? own.position : NO_RANK;
    }
}

static gboolean is_no_wait(G_GNUC_UNUSED void *op, void *wait, G_GNUC_UNUSED void *context) {
    return ((const OutsideWait *)wait)->wait_ms <= 0;
}

void find_outside_waits(CommVerdict *verdict) {
    const Profile *profile = verdict->profile;
    g_autoptr(GHashTable) lacking = g_hash_table_new(NULL, NULL);
    EACH (Operator, op, profile->operators)
        if (operator_lacks_ranks(op))
            g_hash_table_add(lacking, op);
    for (guint i = 0; i < profile->ranks->len; i++) {
        progress_show(N_("Reading waits"), i, profile->ranks->len);
        add_waits(verdict, profile->ranks->pdata[i], lacking);
    }
    g_hash_table_foreach_remove(verdict->waited_outside, is_no_wait, NULL);
}

// What one group lost to ranks that were not read.
typedef struct {
    const OutsideWait *worst;
    double cost_ms;
    GArray *absent; // the ranks that the worst operator lacks
    int position;   // whom the timelines say it waited for, or NO_RANK
    int suspect;    // a global rank, or NO_RANK
} GroupWait;

typedef struct {
    CommVerdict *verdict;
    GArray *groups; // GroupWait
} GroupWaits;

static void group_wait_clear(void *wait) {
    g_array_unref(((GroupWait *)wait)->absent);
}

static int compare_groups(const void *a, const void *b) {
    return g_strcmp0(((const OutsideWait *)a)->op->group->key, ((const OutsideWait *)b)->op->group->key);
}

// A rank whose profiler started late keeps the others waiting once, in their first operator.
static bool is_late_start(const CommVerdict *verdict, const GroupWait *wait) {
    const OpRecord *record = wait->worst->op->records->pdata[0];
    return record == record->rank->records->pdata[0] &&
           wait->cost_ms - wait->worst->wait_ms < comm_threshold_ms(verdict, NOTABLE_SHARE);
}

static void sum_group(void *first, guint count, void *context) {
    GroupWaits *all = context;
    const OutsideWait *waits = first;
    GroupWait sum = {.worst = waits};
    for (guint i = 0; i < count; i++) {
        sum.cost_ms += waits[i].wait_ms;
        sum.worst = waits[i].wait_ms > sum.worst->wait_ms ? &waits[i] : sum.worst;
    }
    if (sum.cost_ms < comm_threshold_ms(all->verdict, NOTABLE_SHARE))
        return;
    const Operator *op = sum.worst->op;
    double for_worst_ms = 0;
    for (guint i = 0; i < count; i++)
        for_worst_ms += waits[i].position == sum.worst->position ? waits[i].wait_ms : 0;
    // One rank alone could be waiting for a neighbour in a ring that only passes the delay on.
    sum.position = for_worst_ms >= MOSTLY * sum.cost_ms && op->records->len > 1 ? sum.worst->position : NO_RANK;
    sum.absent = ARRAY_OF(int);
    bool is_only_one = operator_add_absent_ranks(op, sum.absent) && sum.absent->len == 1;
    sum.suspect = is_only_one ? g_array_index(sum.absent, int, 0) : group_rank_at(op->group, sum.position);
    if (is_late_start(all->verdict, &sum))
        sum.suspect = NO_RANK;
    g_array_append_val(all->groups, sum);
}

// An awaited rank may itself have waited, unseen, for whatever else is slow. So it is named only if nothing else is.
static int sole_suspect(const GroupWaits *all) {
    int suspect = NO_RANK;
    EACH_IN_ARRAY (const GroupWait, wait, all->groups) {
        if (wait->suspect != NO_RANK && suspect != NO_RANK && wait->suspect != suspect)
            return NO_RANK;
        suspect = MAX(suspect, wait->suspect);
    }
    return all->verdict->findings->len ? NO_RANK : suspect;
}

static const char *describe_awaited(const Profile *profile, const GroupWait *wait, int suspect) {
    Pool *pool = profile->pool;
    const ProfileRank *rank = profile_rank(profile, suspect);
    if (rank)
        return phrase(pool, "%s, whose operators could not be read", rank_phrase(pool, rank));
    if (suspect != NO_RANK)
        return phrase(pool, "rank %d, which was not captured", suspect);
    if (wait->position != NO_RANK && group_rank_at(wait->worst->op->group, wait->position) == NO_RANK)
        return phrase(pool, "rank %d of the group, which was not captured", wait->position);
    if (wait->absent->len)
        return phrase(pool, "a rank that was not captured (missing: %s)", ranks_phrase(pool, wait->absent));
    return N_("a rank that was not captured");
}

static const char *describe_wait(Pool *pool, const GArray *witnesses, const char *awaited) {
    const char *waiting = ranks_phrase(pool, witnesses);
    if (witnesses->len == 1)
        return phrase(pool, "%s waits for %s.", waiting, awaited);
    return witnesses->len == 2 ? phrase(pool, "%s both wait for %s.", waiting, awaited)
                               : phrase(pool, "%s all wait for %s.", waiting, awaited);
}

static void report_group(CommVerdict *verdict, const GroupWait *wait, int suspect) {
    const Operator *op = wait->worst->op;
    g_autoptr(GArray) witnesses = ARRAY_OF(int);
    EACH (const OpRecord, record, op->records)
        if (record_is_timed(record))
            g_array_append_val(witnesses, record->rank->id);
    Pool *pool = verdict->pool;
    const char *text = sentences_join(
        pool, describe_wait(pool, witnesses, describe_awaited(verdict->profile, wait, suspect)),
        phrase(pool, "The longest wait is %s, in %s.", duration_text(wait->worst->wait_ms).text, op->name));
    const char *collect =
        suspect == NO_RANK
            ? N_("Copy the whole profile folder of every rank of the group again, or profile them all.")
            : phrase(pool, "Copy the whole profile folder of rank %d again, or profile that rank.", suspect);
    const char *action = sentences_join(
        pool, collect, N_("The awaited rank may be slow, have a slow link, or wait for another itself."));
    cJSON *finding = comm_add_finding(verdict, SLOW_CARD, "uncaptured_rank", wait->cost_ms, action, text);
    comm_name_operator(finding, op);
    if (wait->position != NO_RANK)
        cJSON_AddNumberToObject(finding, "group_rank", wait->position);
    if (suspect != NO_RANK)
        comm_blame_rank(finding, suspect);
}

void find_missing_ranks(CommVerdict *verdict) {
    g_autoptr(GArray) waited = ARRAY_OF(OutsideWait);
    EACH (const Operator, op, verdict->profile->operators) {
        const OutsideWait *longest = g_hash_table_lookup(verdict->waited_outside, op);
        if (longest)
            g_array_append_vals(waited, longest, 1);
    }
    g_autoptr(GArray) groups = ARRAY_OF(GroupWait);
    g_array_set_clear_func(groups, group_wait_clear);
    GroupWaits all = {verdict, groups};
    array_each_run(waited, compare_groups, sum_group, &all);
    int suspect = sole_suspect(&all);
    EACH_IN_ARRAY (const GroupWait, wait, groups)
        report_group(verdict, wait, wait->suspect == suspect ? suspect : NO_RANK);
}
