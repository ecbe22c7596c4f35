#include "aggregator/diagnose/faults/group.h"

#include "aggregator/diagnose/time_limits.h"
#include "common/each.h"
#include "common/source.h"
#include "common/walltime.h"

typedef struct {
    GHashTable *culprits;
    int64_t first_us, last_us; // of the faults that the job itself logged; both 0 if there are none
} GroupingContext;

static bool is_jobs_own(const FaultHit *hit) {
    return hit->from_job || hit->event->fault->during_job;
}

static bool is_at_culprit(const FaultHit *hit, const GroupingContext *context) {
    return g_hash_table_contains(context->culprits, hit->place.name);
}

static Tier tier_of(const FaultHit *hit, const GroupingContext *context) {
    static const Tier tiers[] = {
        [ROLE_OTHER] = TIER_CAUSE,      [ROLE_DEVICE] = TIER_CAUSE, [ROLE_PROCESS] = TIER_CAUSE,
        [ROLE_PORT] = TIER_CAUSE,       [ROLE_HOST] = TIER_CAUSE,   [ROLE_NETWORK] = TIER_NETWORK,
        [ROLE_WAIT] = TIER_SYMPTOM,     [ROLE_ECHO] = TIER_ECHO,    [ROLE_WARNING] = TIER_WARNING,
        [ROLE_HARMLESS] = TIER_WARNING,
    };
    FaultRole role = fault_hit_role(hit);
    const Fd__Fault *fault = hit->event->fault;
    if (fault_hit_attribute(hit, "outlived"))
        return TIER_WARNING;
    if (fault->second_name || (fault->incidental && (role == ROLE_OTHER || role == ROLE_WAIT)))
        return MAX(tiers[role], TIER_BARE_ECHO);
    if (g_str_equal(fault->code, CATALOG_PEER_DISCONNECTED))
        return TIER_ECHO;
    // An unlisted error, or a health event of unknown weight, is the best lead at a device that is blamed anyway.
    if (fault_hit_is_unlisted(hit))
        return is_at_culprit(hit, context) ? TIER_SYMPTOM : TIER_ECHO;
    if (role == ROLE_WARNING && hit->entry->generic && is_at_culprit(hit, context))
        return TIER_SYMPTOM;
    if ((role == ROLE_DEVICE || role == ROLE_PORT) &&
        (!is_jobs_own(hit) || g_str_equal(hit->event->source, SOURCE_NPU_INFO)))
        return TIER_HARDWARE;
    if (fault->unexplained && !fault->incidental)
        return TIER_SYMPTOM;
    return role == ROLE_ECHO && hit->entry->generic ? TIER_BARE_ECHO : tiers[role];
}

static bool is_distant(const FaultHit *hit, const GroupingContext *context) {
    if (hit->stale)
        return true;
    return context->last_us && hit->time_us && !is_jobs_own(hit) &&
           (hit->time_us < context->first_us - DISTANT_US || hit->time_us > context->last_us + DISTANT_US);
}

// What orders the hits is worked out once for each, not at every comparison.
typedef struct {
    FaultHit *hit;
    bool distant, at_culprit;
    Tier tier;
} WeighedHit;

static int compare_telling(const void *left, const void *right) {
    const WeighedHit *a = left, *b = right;
    return a->distant - b->distant
               ?: b->at_culprit - a->at_culprit ?: (int)a->tier - (int)b->tier ?: fault_hit_compare(a->hit, b->hit);
}

GHashTable *fault_hit_attributes(const FaultHit *hit) {
    const Fd__Fault *fault = hit->event->fault;
    GHashTable *attributes =
        fault->n_attributes ? g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free) : NULL;
    for (size_t i = 0; i < fault->n_attributes; i++)
        g_hash_table_insert(attributes, g_strdup(fault->attributes[i]->name), g_strdup(fault->attributes[i]->value));
    return attributes;
}

static FaultGroup *group_new(const WeighedHit *first) {
    FaultGroup *group = g_new(FaultGroup, 1);
    *group =
        (FaultGroup){.code = first->hit->event->fault->code,
                     .hits = g_ptr_array_new(),
                     .counts = g_hash_table_new(g_str_hash, g_str_equal),
                     .repeats = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref),
                     .nodes = g_hash_table_new(g_str_hash, g_str_equal),
                     .attributes = fault_hit_attributes(first->hit),
                     .tier = first->tier,
                     .at_culprit = first->at_culprit,
                     .distant = first->distant,
                     .effects = g_ptr_array_new()};
    return group;
}

static void group_free(void *data) {
    FaultGroup *group = data;
    g_ptr_array_unref(group->hits);
    g_hash_table_unref(group->counts);
    g_hash_table_unref(group->repeats);
    g_hash_table_unref(group->nodes);
    g_clear_pointer(&group->attributes, g_hash_table_unref);
    g_ptr_array_unref(group->effects);
    g_free(group);
}

static void add_repeat(FaultGroup *group, FaultHit *hit) {
    GPtrArray *repeats = g_hash_table_lookup(group->repeats, hit->place.name);
    if (!repeats)
        g_hash_table_insert(group->repeats, (void *)hit->place.name, repeats = g_ptr_array_new());
    g_ptr_array_add(repeats, hit);
}

static void group_add(FaultGroup *group, FaultHit *hit) {
    unsigned seen = GPOINTER_TO_UINT(g_hash_table_lookup(group->counts, hit->place.name));
    if (g_hash_table_insert(group->counts, (void *)hit->place.name, GUINT_TO_POINTER(seen + hit->event->count)))
        g_ptr_array_add(group->hits, hit);
    else
        add_repeat(group, hit);
    g_hash_table_add(group->nodes, hit->event->node);
}

GPtrArray *fault_groups_new(const GArray *hits, GHashTable *culprits) {
    GroupingContext context = {.culprits = culprits};
    EACH_IN_ARRAY (FaultHit, hit, hits) {
        if (hit->time_us && is_jobs_own(hit)) {
            context.first_us = MIN(context.first_us ?: INT64_MAX, hit->time_us);
            context.last_us = MAX(context.last_us, hit->time_us);
        }
    }
    g_autoptr(GArray) ordered = g_array_sized_new(false, false, sizeof(WeighedHit), hits->len);
    EACH_IN_ARRAY (FaultHit, hit, hits) {
        WeighedHit weighed = {hit, is_distant(hit, &context), is_at_culprit(hit, &context), tier_of(hit, &context)};
        g_array_append_val(ordered, weighed);
    }
    g_array_sort(ordered, compare_telling);

    GPtrArray *groups = g_ptr_array_new_with_free_func(group_free);
    g_autoptr(GHashTable) by_code = g_hash_table_new(g_str_hash, g_str_equal);
    EACH_IN_ARRAY (const WeighedHit, weighed, ordered) {
        FaultHit *hit = weighed->hit;
        FaultGroup *group = g_hash_table_lookup(by_code, hit->event->fault->code);
        if (!group) {
            group = group_new(weighed);
            g_hash_table_insert(by_code, hit->event->fault->code, group);
            g_ptr_array_add(groups, group);
        }
        group_add(group, hit);
    }
    return groups;
}
