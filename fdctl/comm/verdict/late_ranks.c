// The rule about ranks that keep the others waiting.
//
// The ranks of a collective finish together, so one that spent less time in it came later, whatever their clocks say.
// But a rank also comes late when it was itself kept waiting in another group. That part is not held against it.
#include <string.h>

#include "common/each.h"
#include "fdctl/comm/statistics.h"
#include "fdctl/comm/verdict/inquiry.h"
#include "fdctl/comm/wording.h"

static const double JITTER_MS = 0.1;
static const double STANDS_OUT_FACTOR = 3; // times the usual loss of the other ranks of its stage

typedef struct {
    double elsewhere_ms;  // spent in other groups since the rank's previous operator of this one
    double late_ms;       // by its own doing
    const Record *prompt; // the rank that it is measured against
} Lateness;

typedef struct {
    const Rank *rank;
    double cost_ms, worst_ms;
    guint count;
    const Record *worst, *prompt;
} Charge;

// A running total, and what it was when each group last met.
typedef struct {
    double total_ms;
    GHashTable *marks;
} Tally;

static Tally tally_new(void) {
    return (Tally){0, g_hash_table_new_full(NULL, NULL, NULL, g_free)};
}

static void tally_clear(Tally *tally) {
    g_hash_table_unref(tally->marks);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Tally, tally_clear)

static double tally_since(const Tally *tally, const Group *group) {
    const double *mark = g_hash_table_lookup(tally->marks, group);
    return tally->total_ms - (mark ? *mark : 0);
}

static void tally_add(Tally *tally, Group *group, double ms) {
    tally->total_ms += ms;
    g_hash_table_insert(tally->marks, group, g_memdup2(&tally->total_ms, sizeof tally->total_ms));
}

static void measure_time_elsewhere(const Rank *rank, GHashTable *lateness) {
    g_auto(Tally) communicating = tally_new();
    double busy_until_us = 0;
    EACH (Record, record, rank->records) {
        double running_on_ms = MAX(busy_until_us - record->start_us, 0) / 1000;
        Lateness entry = {.elsewhere_ms = MAX(tally_since(&communicating, record->op->group) - running_on_ms, 0)};
        g_hash_table_insert(lateness, record, g_memdup2(&entry, sizeof entry));
        tally_add(&communicating, record->op->group, MAX(record->traffic.elapse_ms - running_on_ms, 0));
        busy_until_us = MAX(busy_until_us, record->start_us + record->traffic.elapse_ms * 1000);
    }
}

static int compare_elapse(const void *a, const void *b) {
    return ORDER((*(Record *const *)a)->traffic.elapse_ms, (*(Record *const *)b)->traffic.elapse_ms);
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
    g_autoptr(GPtrArray) sorted = g_ptr_array_copy(op->records, NULL, NULL);
    g_ptr_array_sort(sorted, compare_elapse);
    const Record *prompt = sorted->pdata[sorted->len * 3 / 4];
    const Lateness *of_prompt = g_hash_table_lookup(lateness, prompt);
    EACH (const Record, record, sorted) {
        double late_ms = prompt->traffic.elapse_ms - record->traffic.elapse_ms;
        if (late_ms <= MAX(least_share * prompt->traffic.elapse_ms, JITTER_MS))
            break;
        Lateness *own = g_hash_table_lookup(lateness, record);
        own->late_ms = late_ms - MAX(own->elsewhere_ms - of_prompt->elsewhere_ms, 0);
        own->prompt = prompt;
    }
}

// One delay makes a rank late in each of its groups in turn, and is charged once.
static Charge charge_rank(const Rank *rank, GHashTable *lateness) {
    Charge charge = {.rank = rank};
    g_auto(Tally) charged = tally_new();
    EACH (const Record, record, rank->records) {
        const Lateness *own = g_hash_table_lookup(lateness, record);
        double fresh_ms = MAX(own->late_ms - tally_since(&charged, record->op->group), 0);
        tally_add(&charged, record->op->group, fresh_ms);
        if (fresh_ms <= 0)
            continue;
        charge.cost_ms += fresh_ms;
        charge.count++;
        if (fresh_ms > charge.worst_ms)
            charge = (Charge){rank, charge.cost_ms, fresh_ms, charge.count, record, own->prompt};
    }
    return charge;
}

static Arrival arrival_of(Profile *profile, const Record *record) {
    g_autoptr(Timeline) timeline = timeline_read(profile, record->rank, TIMELINE_OPERATORS);
    g_autoptr(GHashTable) matches = timeline_match(timeline, record->rank);
    const CommOp *op = g_hash_table_lookup(matches, record);
    return op ? (Arrival){record->rank, *op} : (Arrival){0};
}

static void report_charge(Inquiry *inquiry, const Charge *charge) {
    Profile *profile = inquiry->profile;
    Bottleneck why = {.bound = bound_from_step_times(profile, charge->rank, charge->cost_ms),
                      .slow = arrival_of(profile, charge->worst),
                      .fast = arrival_of(profile, charge->prompt)};
    if (why.slow.rank && why.fast.rank)
        bottleneck_explain(profile, &why, inquiry->thresholds);
    const Walk *culprit = why.fast.rank ? bottleneck_culprit(&why) : NULL;
    g_autoptr(GString) evidence = g_string_new(NULL);
    g_string_printf(evidence, "comes late to %u of %u operators, by up to %s in %s", charge->count,
                    charge->rank->records->len, duration_text(charge->worst_ms).text, charge->worst->op->name);
    if (culprit)
        g_string_append_printf(evidence, ", where %s took %s longer than on rank %d", culprit->extra_name,
                               duration_text(culprit->extra_ns / NS_PER_MS).text, charge->prompt->rank->id);
    cJSON *finding = report_slow_rank(inquiry, charge->rank, bottleneck_cause(&why), charge->cost_ms, evidence->str);
    cJSON_AddStringToObject(finding, "operator", charge->worst->op->name);
    if (culprit) {
        cJSON_AddStringToObject(finding, "operation", culprit->extra_name);
        cJSON_AddNumberToObject(finding, "operation_delay_ms", culprit->extra_ns / NS_PER_MS);
    }
}

static int compare_stages(const void *a, const void *b) {
    return ORDER(((const Charge *)a)->rank->stage, ((const Charge *)b)->rank->stage);
}

// Stages do different work, so a rank is judged against the others of its own.
static void judge_stage(void *first, guint count, void *context) {
    Inquiry *inquiry = context;
    const Charge *charges = first;
    g_autoptr(GArray) costs = ARRAY_OF(double);
    for (guint i = 0; i < count; i++)
        sample_add(costs, charges[i].cost_ms);
    sample_statistics(costs);
    double notable_ms = inquiry_threshold_ms(inquiry, NOTABLE_SHARE);
    for (const Charge *charge = charges; count > 1 && charge < charges + count; charge++) {
        if (charge->cost_ms < MAX(notable_ms, STANDS_OUT_FACTOR * sample_median_without(costs, charge->cost_ms)))
            continue;
        if (charge->worst == charge->rank->records->pdata[0] && charge->cost_ms - charge->worst_ms < notable_ms)
            profile_note(inquiry->profile,
                         "Rank %d is %s late to the first operator only, as it would be if its profiler started late.",
                         charge->rank->id, duration_text(charge->worst_ms).text);
        else
            report_charge(inquiry, charge);
    }
}

void find_late_ranks(Inquiry *inquiry) {
    const Profile *profile = inquiry->profile;
    g_autoptr(GHashTable) lateness = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    EACH (const Rank, rank, profile->ranks)
        measure_time_elsewhere(rank, lateness);
    EACH (const Operator, op, profile->operators) {
        if (ends_together(op) && !g_hash_table_contains(inquiry->held_outside, op))
            measure_lateness(op, inquiry->thresholds->slow_npu_happen, lateness);
    }
    g_autoptr(GArray) charges = ARRAY_OF(Charge);
    EACH (const Rank, rank, profile->ranks) {
        Charge charge = charge_rank(rank, lateness);
        if (rank->records->len)
            g_array_append_val(charges, charge);
    }
    array_each_run(charges, compare_stages, judge_stage, inquiry);
}
