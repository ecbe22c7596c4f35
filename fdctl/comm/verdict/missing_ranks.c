// The rule about operators in which every captured rank waits for one that was not captured.
#include "common/each.h"
#include "fdctl/comm/format.h"
#include "fdctl/comm/progress.h"
#include "fdctl/comm/statistics.h"
#include "fdctl/comm/verdict/rules.h"

static const double MOSTLY = 0.7; // of the elapse time

// What the captured ranks of one operator agree on.
typedef struct {
    const Operator *op;
    double wait_ms; // the least of their longest waits; 0 if one of them did not mostly wait
    int position;   // whom they all waited for, or NO_RANK
} OutsideWait;

// The longest wait on any plane. The summary knows only of the master plane, and not whom it waited for.
static OutsideWait longest_wait(const OpRecord *record, const Timeline *timeline, const CommOp *op) {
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
        bool captured = g_hash_table_contains(record->op->group->positions, GINT_TO_POINTER(wait->dst));
        longest.position = captured ? NO_RANK : wait->dst;
    }
    return longest;
}

static void add_waits(Profile *profile, ProfileRank *rank, GHashTable *waits) {
    g_autoptr(Timeline) timeline = NULL;
    g_autoptr(GHashTable) matches = NULL;
    EACH (const OpRecord, record, rank->records) {
        if (!record->op->group->partial || name_is_p2p(record->op->name))
            continue;
        if (!timeline) {
            timeline = timeline_read(profile, rank, TIMELINE_SUBTASKS);
            matches = timeline_match(timeline, rank);
        }
        OutsideWait own = longest_wait(record, timeline, g_hash_table_lookup(matches, record));
        own.wait_ms = own.wait_ms >= MOSTLY * record->traffic.elapse_ms ? own.wait_ms : 0;
        OutsideWait *shared = g_hash_table_lookup(waits, record->op);
        if (!shared)
            g_hash_table_insert(waits, record->op, shared = g_memdup2(&own, sizeof own));
        shared->wait_ms = MIN(shared->wait_ms, own.wait_ms);
        shared->position = shared->position == own.position ? own.position : NO_RANK;
    }
}

static int compare_groups(const void *a, const void *b) {
    return g_strcmp0(((const OutsideWait *)a)->op->group->key, ((const OutsideWait *)b)->op->group->key);
}

static char *describe_awaited(const Group *group, int position) {
    if (position == NO_RANK)
        return g_strdup("a rank that was not captured");
    int rank = group_rank_at(group, position);
    return g_strdup_printf("rank %d%s, which was not captured", rank == NO_RANK ? position : rank,
                           rank == NO_RANK ? " of the group" : "");
}

static void report_group(void *first, guint count, void *context) {
    CommVerdict *verdict = context;
    const OutsideWait *waits = first, *worst = waits;
    double cost_ms = 0, for_worst_ms = 0;
    for (guint i = 0; i < count; i++) {
        cost_ms += waits[i].wait_ms;
        worst = waits[i].wait_ms > worst->wait_ms ? &waits[i] : worst;
    }
    if (cost_ms < comm_threshold_ms(verdict, NOTABLE_SHARE))
        return;
    for (guint i = 0; i < count; i++)
        for_worst_ms += waits[i].position == worst->position ? waits[i].wait_ms : 0;
    const Group *group = worst->op->group;
    // One rank alone could be waiting for a neighbour in a ring that only passes the delay on.
    int position = for_worst_ms >= MOSTLY * cost_ms && worst->op->records->len > 1 ? worst->position : NO_RANK;
    g_autofree char *waiting = ranks_phrase(group->captured), *awaited = describe_awaited(group, position);
    cJSON *finding = comm_add_finding(
        verdict, SLOW_CARD, "uncaptured_rank", cost_ms,
        "Profile every rank of the group. The awaited rank may be slow, have a slow link, or wait for another itself.",
        "%s %s for %s; the longest wait is %s, in %s.", waiting,
        group->captured->len == 1   ? "waits"
        : group->captured->len == 2 ? "both wait"
                                    : "all wait",
        awaited, duration_text(worst->wait_ms).text, worst->op->name);
    cJSON_AddStringToObject(finding, "operator", worst->op->name);
    cJSON_AddStringToObject(finding, "group", group->key);
    if (position != NO_RANK)
        cJSON_AddNumberToObject(finding, "group_rank", position);
    if (group_rank_at(group, position) != NO_RANK)
        comm_blame_rank(finding, group_rank_at(group, position));
}

void find_missing_ranks(CommVerdict *verdict) {
    Profile *profile = verdict->profile;
    g_autoptr(GHashTable) waits = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (guint i = 0; i < profile->ranks->len; i++) {
        progress_show("Reading waits", i, profile->ranks->len);
        add_waits(profile, profile->ranks->pdata[i], waits);
    }
    g_autoptr(GArray) waited = ARRAY_OF(OutsideWait);
    EACH (Operator, op, profile->operators) {
        const OutsideWait *longest = g_hash_table_lookup(waits, op);
        if (longest && longest->wait_ms > 0) {
            g_array_append_vals(waited, longest, 1);
            g_hash_table_add(verdict->waited_outside, op);
        }
    }
    array_each_run(waited, compare_groups, report_group, verdict);
}
