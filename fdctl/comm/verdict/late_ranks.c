// The rule about ranks that keep the others waiting.
//
// The ranks of a collective finish together, so one that spent less time in it came later, whatever their clocks say.
// But a rank also comes late when it was itself kept waiting in another group. That part is not counted.
#include <string.h>

#include "common/each.h"
#include "fdctl/comm/format.h"
#include "fdctl/comm/statistics.h"
#include "fdctl/comm/verdict/coverage.h"

static const double JITTER_MS = 0.1;
static const double STANDS_OUT_FACTOR = 3; // times the usual loss of the other ranks of its stage

typedef struct {
    double elsewhere_ms;    // spent in other groups since the rank's previous operator of this one
    double late_ms;         // by its own doing
    const OpRecord *prompt; // the rank that it is measured against
} Lateness;

typedef struct {
    const ProfileRank *rank;
    double cost_ms, worst_ms;
    guint count;
    const OpRecord *worst, *prompt;
} RankDelay;

// A running total, and what it was at the latest operator of each group.
typedef struct {
    double total_ms;
    GHashTable *marks;
} TimeByGroup;

static TimeByGroup time_by_group_new(void) {
    return (TimeByGroup){0, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
}

static void time_by_group_clear(TimeByGroup *spent) {
    g_hash_table_unref(spent->marks);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(TimeByGroup, time_by_group_clear)

static double time_by_group_since(const TimeByGroup *spent, const Group *group) {
    const double *mark = g_hash_table_lookup(spent->marks, group);
    return spent->total_ms - (mark ? *mark : 0);
}

static void time_by_group_add(TimeByGroup *spent, Group *group, double ms) {
    spent->total_ms += ms;
    g_hash_table_insert(spent->marks, group, g_memdup2(&spent->total_ms, sizeof spent->total_ms));
}

static void measure_time_elsewhere(const ProfileRank *rank, GHashTable *lateness) {
    g_auto(TimeByGroup) communicating = time_by_group_new();
    double busy_until_us = 0;
    EACH (OpRecord, record, rank->records) {
        double running_on_ms = MAX(busy_until_us - record->start_us, 0) / 1000;
        Lateness entry = {.elsewhere_ms =
                              MAX(time_by_group_since(&communicating, record->op->group) - running_on_ms, 0)};
        g_hash_table_insert(lateness, record, g_memdup2(&entry, sizeof entry));
        time_by_group_add(&communicating, record->op->group, MAX(record->traffic.elapse_ms - running_on_ms, 0));
        busy_until_us = MAX(busy_until_us, record->start_us + record->traffic.elapse_ms * 1000);
    }
}

static int compare_elapse(const void *a, const void *b) {
    return ORDER((*(OpRecord *const *)a)->traffic.elapse_ms, (*(OpRecord *const *)b)->traffic.elapse_ms);
}

// In the other collectives, such as a broadcast or an uneven all-to-all, a rank may be done sooner than the rest.
static bool ends_together(const Operator *op) {
    static const char *const prefixes[] = {"hcom_allReduce_", "hcom_allGather_", "hcom_reduceScatter_",
                                           "hcom_alltoall_"};
    for (size_t i = 0; i < G_N_ELEMENTS(prefixes); i++) {
        if (g_ascii_strncasecmp(op->name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    }
    return false;
}

static void measure_lateness(const Operator *op, double least_share, GHashTable *lateness) {
    g_autoptr(GPtrArray) sorted = g_ptr_array_sized_new(op->records->len);
    EACH (OpRecord, record, op->records)
        if (record_is_timed(record))
            g_ptr_array_add(sorted, record);
    if (!sorted->len)
        return;
    g_ptr_array_sort(sorted, compare_elapse);
    const OpRecord *prompt = sorted->pdata[sorted->len * 3 / 4];
    const Lateness *of_prompt = g_hash_table_lookup(lateness, prompt);
    EACH (const OpRecord, record, sorted) {
        double late_ms = prompt->traffic.elapse_ms - record->traffic.elapse_ms;
        if (late_ms <= MAX(least_share * prompt->traffic.elapse_ms, JITTER_MS))
            break;
        Lateness *own = g_hash_table_lookup(lateness, record);
        own->late_ms = late_ms - MAX(own->elsewhere_ms - of_prompt->elsewhere_ms, 0);
        own->prompt = prompt;
    }
}

// One delay makes a rank late in each of its groups in turn, and is counted once.
static RankDelay sum_delay(const ProfileRank *rank, GHashTable *lateness) {
    RankDelay delay = {.rank = rank};
    g_auto(TimeByGroup) counted = time_by_group_new();
    EACH (const OpRecord, record, rank->records) {
        const Lateness *own = g_hash_table_lookup(lateness, record);
        double fresh_ms = MAX(own->late_ms - time_by_group_since(&counted, record->op->group), 0);
        time_by_group_add(&counted, record->op->group, fresh_ms);
        if (fresh_ms <= 0)
            continue;
        delay.cost_ms += fresh_ms;
        delay.count++;
        if (fresh_ms > delay.worst_ms)
            delay = (RankDelay){rank, delay.cost_ms, fresh_ms, delay.count, record, own->prompt};
    }
    return delay;
}

static Arrival arrival_of(Profile *profile, const OpRecord *record) {
    g_autoptr(Timeline) timeline = timeline_read(profile, record->rank, TIMELINE_OPERATORS);
    g_autoptr(GHashTable) matches = timeline_match(timeline, record->rank);
    const CommOp *op = g_hash_table_lookup(matches, record);
    return op ? (Arrival){record->rank, *op} : (Arrival){0};
}

static void report_delay(CommVerdict *verdict, const RankDelay *delay) {
    Profile *profile = verdict->profile;
    Bottleneck why = {.bound = bound_from_step_times(profile, delay->rank, delay->cost_ms),
                      .slow = arrival_of(profile, delay->worst),
                      .fast = arrival_of(profile, delay->prompt)};
    if (why.slow.rank && why.fast.rank)
        bottleneck_explain(profile, &why, verdict->thresholds);
    const ActivityLag *culprit = why.fast.rank ? bottleneck_culprit(&why) : NULL;
    Pool *pool = verdict->pool;
    const char *operators = operators_phrase(pool, delay->count, delay->rank->records->len),
               *name = delay->worst->op->name;
    NumberText worst = duration_text(delay->worst_ms);
    const char *evidence = delay->count == 1
                               ? phrase(pool, "It comes late to %s, by %s in %s.", operators, worst.text, name)
                               : phrase(pool, "It comes late to %s, by up to %s in %s.", operators, worst.text, name);
    if (culprit)
        evidence =
            sentences_join(pool, evidence,
                           phrase(pool, "Before that operator, %s took %s longer than on rank %d.", culprit->extra_name,
                                  duration_text(culprit->extra_ns / NS_PER_MS).text, delay->prompt->rank->id));
    cJSON *finding = report_slow_rank(verdict, delay->rank, bottleneck_cause(&why), delay->cost_ms, evidence);
    comm_name_operator(finding, delay->worst->op);
    if (culprit) {
        cJSON_AddStringToObject(finding, "operation", culprit->extra_name);
        cJSON_AddNumberToObject(finding, "operation_delay_ms", culprit->extra_ns / NS_PER_MS);
    }
}

static int compare_stages(const void *a, const void *b) {
    return ORDER(((const RankDelay *)a)->rank->stage, ((const RankDelay *)b)->rank->stage);
}

// Stages do different work, so a rank is judged against the others of its own.
static void judge_stage(void *first, guint count, void *context) {
    CommVerdict *verdict = context;
    const RankDelay *delays = first;
    g_autoptr(GArray) costs = ARRAY_OF(double);
    for (guint i = 0; i < count; i++)
        sample_add(costs, delays[i].cost_ms);
    sample_statistics(costs);
    double notable_ms = comm_threshold_ms(verdict, NOTABLE_SHARE);
    for (const RankDelay *delay = delays; count > 1 && delay < delays + count; delay++) {
        if (delay->cost_ms < MAX(notable_ms, STANDS_OUT_FACTOR * sample_median_without(costs, delay->cost_ms)))
            continue;
        if (delay->worst == delay->rank->records->pdata[0] && delay->cost_ms - delay->worst_ms < notable_ms)
            profile_note(
                verdict->profile,
                N_("Rank %d is %s late to the first operator only, as it would be if its profiler started late."),
                delay->rank->id, duration_text(delay->worst_ms).text);
        else
            report_delay(verdict, delay);
    }
}

void find_late_ranks(CommVerdict *verdict) {
    const Profile *profile = verdict->profile;
    g_autoptr(GHashTable) lateness = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    EACH (const ProfileRank, rank, profile->ranks)
        measure_time_elsewhere(rank, lateness);
    EACH (const Operator, op, profile->operators) {
        if (ends_together(op) && !g_hash_table_contains(verdict->waited_outside, op))
            measure_lateness(op, verdict->thresholds->slow_npu_happen, lateness);
    }
    g_autoptr(GArray) delays = ARRAY_OF(RankDelay);
    EACH (const ProfileRank, rank, profile->ranks) {
        RankDelay delay = sum_delay(rank, lateness);
        // A rank that lacks operators may have been kept waiting in them, unless its step times show otherwise.
        bool may_have_waited = coverage_is_unread(verdict, rank->id) &&
                               bound_from_step_times(profile, rank, delay.cost_ms) == BOUND_UNKNOWN;
        if (rank->records->len && !may_have_waited)
            g_array_append_val(delays, delay);
    }
    array_each_run(delays, compare_stages, judge_stage, verdict);
}
