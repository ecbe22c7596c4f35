#include "aggregator/diagnose/faults/order.h"

#include "aggregator/diagnose/faults/group.h"
#include "aggregator/diagnose/time_limits.h"
#include "common/each.h"
#include "common/limits.h"
#include "common/walltime.h"

// As in ascend-fd's report.
enum { MOST_OCCURRENCES = 50 };

static int compare_groups(const void *left, const void *right) {
    const FaultGroup *a = *(const FaultGroup *const *)left, *b = *(const FaultGroup *const *)right;
    return a->distant - b->distant
               ?: b->behind_finding - a->behind_finding
               ?: (int)MAX(a->tier, TIER_CAUSE) - (int)MAX(b->tier, TIER_CAUSE)
               ?: a->caused - b->caused
               ?: b->at_culprit - a->at_culprit
               ?: (int)a->tier - (int)b->tier
               ?: fault_hit_compare(fault_group_first(a), fault_group_first(b));
}

static GHashTable *culprit_names(const Report *report) {
    GHashTable *names = g_hash_table_new(g_str_hash, g_str_equal);
    EACH (const Finding, finding, report->findings)
        EACH_IN_ARRAY (const Place, place, finding->places)
            g_hash_table_add(names, (void *)place->name);
    return names;
}

// CANN also logs errors that do no harm, so an unlisted one counts only where a finding has no better explanation.
static bool is_only_lead(const FaultHit *hit, const Report *report, GHashTable *culprits) {
    const Finding *finding = report->findings->len ? report->findings->pdata[0] : NULL;
    return finding && !finding->code && hit->time_us >= finding->since_us - LEAD_BEFORE_FINDING_US &&
           (!finding->places->len || g_hash_table_contains(culprits, hit->place.name));
}

// Hits come in order of time. An unlisted error after another fault of its process just passes that one up.
static GArray *without_noise(const GArray *hits, const Report *report, GHashTable *culprits) {
    GArray *kept = g_array_sized_new(false, false, sizeof(FaultHit), hits->len);
    g_autoptr(GHashTable) failed_places = g_hash_table_new(g_str_hash, g_str_equal);
    EACH_IN_ARRAY (const FaultHit, hit, hits) {
        if (fault_hit_is_unlisted(hit) && (g_hash_table_contains(failed_places, hit->place.name) ||
                                           !(hit->event->fault->unexplained || is_only_lead(hit, report, culprits))))
            continue;
        g_array_append_vals(kept, hit, 1);
        if (hit->from_job)
            g_hash_table_add(failed_places, (void *)hit->place.name);
    }
    return kept;
}

// Warnings help to explain a failure, and are no faults without one.
static bool is_worth_reporting(const GPtrArray *groups, const Report *report) {
    EACH (const FaultGroup, group, groups)
        if (group->tier < TIER_WARNING || fault_group_first(group)->stands_alone)
            return true;
    return report->state >= VERDICT_SUSPECTED;
}

static void clear_occurrence(void *occurrence) {
    g_clear_pointer(&((FaultOccurrence *)occurrence)->attributes, g_hash_table_unref);
    g_clear_pointer(&((FaultOccurrence *)occurrence)->repeats, g_array_unref);
}

static int64_t printed_us(const FaultHit *hit) {
    const Fd__Event *event = hit->event;
    return event->fault->year_guessed ? year_nearest(event->wall_us, hit->time_us) : event->wall_us;
}

// Leaves out what a reader would have folded into the line before, had it not been restarted or given another file.
static GArray *repeats_new(const FaultHit *first, const GPtrArray *later, GStringChunk *strings) {
    GArray *repeats = later ? g_array_new(false, false, sizeof(FaultRepeat)) : NULL;
    int64_t until_us = fault_hit_last_us(first);
    EACH (const FaultHit, hit, later) {
        if (hit->time_us - until_us > LIMIT_REPEAT_GAP_S * US_PER_S && repeats->len + 1 < MOST_OCCURRENCES) {
            FaultRepeat repeat = {printed_us(hit), g_string_chunk_insert(strings, hit->event->text)};
            g_array_append_val(repeats, repeat);
        }
        until_us = MAX(until_us, fault_hit_last_us(hit));
    }
    return repeats;
}

static void ranked_fault_free(void *data) {
    RankedFault *fault = data;
    g_array_unref(fault->occurrences);
    g_ptr_array_unref(fault->chain);
    g_free(fault);
}

static RankedFault *ranked_fault_new(const FaultGroup *group, GStringChunk *strings) {
    RankedFault *fault = g_new(RankedFault, 1);
    *fault = (RankedFault){.code = g_string_chunk_insert(strings, group->code),
                           .entry = fault_group_first(group)->entry,
                           .occurrences = g_array_sized_new(false, false, sizeof(FaultOccurrence), group->hits->len),
                           .chain = g_ptr_array_new(),
                           .is_effect = group->caused};
    g_array_set_clear_func(fault->occurrences, clear_occurrence);
    EACH (const FaultHit, hit, group->hits) {
        const Fd__Event *event = hit->event;
        FaultOccurrence occurrence = {
            .place = g_string_chunk_insert_const(strings, hit->place.name),
            .device = hit->place.device,
            .wall_us = printed_us(hit),
            .count = GPOINTER_TO_UINT(g_hash_table_lookup(group->counts, hit->place.name)),
            .key_log = g_string_chunk_insert(strings, event->text),
            .source = g_string_chunk_insert_const(strings, event->source),
            .file = g_string_chunk_insert_const(strings, event->file),
            .attributes = fault_hit_attributes(hit),
            .repeats = repeats_new(hit, g_hash_table_lookup(group->repeats, hit->place.name), strings),
        };
        g_array_append_val(fault->occurrences, occurrence);
    }
    return fault;
}

static void add_chains(FaultEvents *events, const GPtrArray *groups, GHashTable *ranked) {
    EACH (const FaultGroup, group, groups) {
        RankedFault *head = g_hash_table_lookup(ranked, group);
        for (const FaultGroup *link = group; link && group->next && !group->caused; link = link->next)
            g_ptr_array_add(head->chain, g_hash_table_lookup(ranked, link));
        if (head->chain->len > (events->propagation ? events->propagation->chain->len : 0))
            events->propagation = head;
    }
}

FaultEvents *fault_events_rank(const Catalog *catalog, const GArray *hits, const Report *report) {
    FaultEvents *events = g_new(FaultEvents, 1);
    *events =
        (FaultEvents){.faults = g_ptr_array_new_with_free_func(ranked_fault_free), .strings = g_string_chunk_new(4096)};
    g_autoptr(GHashTable) culprits = culprit_names(report);
    g_autoptr(GArray) kept = without_noise(hits, report, culprits);
    g_autoptr(GPtrArray) groups = fault_groups_new(kept, culprits);
    if (!is_worth_reporting(groups, report))
        return events;
    g_ptr_array_sort(groups, compare_groups);
    fault_groups_link(groups, catalog, report);
    g_ptr_array_sort(groups, compare_groups);

    g_autoptr(GHashTable) ranked = g_hash_table_new(NULL, NULL);
    EACH (FaultGroup, group, groups) {
        RankedFault *fault = ranked_fault_new(group, events->strings);
        g_ptr_array_add(events->faults, fault);
        g_hash_table_insert(ranked, group, fault);
    }
    add_chains(events, groups, ranked);
    return events;
}
