// Links faults into chains: by the catalogue within a device or server, and along the waiting graph between them.
#include "aggregator/diagnose/faults/group.h"

#include "aggregator/diagnose/time_limits.h"
#include "common/each.h"
#include "common/walltime.h"

// Every pair of codes is tried, so only the likeliest causes take part.
enum { LINKED_CODES = 256, CHAIN_FAULTS = 11 };

// For each place that waits, directly or not, for a culprit: place name -> the nearest culprit's Place.
static GHashTable *find_awaited_culprits(const Report *report) {
    GHashTable *awaited = g_hash_table_new(g_str_hash, g_str_equal);
    unsigned count = report->vertices->len;
    // The edges into each vertex, as lists of edge numbers from 1.
    g_autofree unsigned *first_edge = g_new0(unsigned, count), *next_edge = g_new0(unsigned, report->edges->len);
    for (unsigned i = 0; i < report->edges->len; i++) {
        unsigned to = g_array_index(report->edges, WaitEdge, i).to;
        next_edge[i] = first_edge[to];
        first_edge[to] = i + 1;
    }
    WaitVertex *vertices = (WaitVertex *)(void *)report->vertices->data;
    g_autofree Place **culprit_of = g_new0(Place *, count);
    g_autofree unsigned *queue = g_new(unsigned, count);
    unsigned queued = 0;
    for (unsigned i = 0; i < count; i++)
        if (vertices[i].is_culprit)
            culprit_of[queue[queued++] = i] = &vertices[i].place;
    for (unsigned done = 0; done < queued; done++)
        for (unsigned edge = first_edge[queue[done]]; edge; edge = next_edge[edge - 1]) {
            unsigned from = g_array_index(report->edges, WaitEdge, edge - 1).from;
            if (culprit_of[from])
                continue;
            culprit_of[queue[queued++] = from] = culprit_of[queue[done]];
            g_hash_table_insert(awaited, (void *)vertices[from].place.name, culprit_of[from]);
        }
    return awaited;
}

// A fault that is on no known device may be on any device of its server.
static bool occurs_at(const FaultGroup *group, const Place *place) {
    if (g_hash_table_contains(group->counts, place->name))
        return true;
    return (place->device < 0 || fault_group_first(group)->place.device < 0) && place->node &&
           g_hash_table_contains(group->nodes, place->node);
}

static bool share_a_place(const FaultGroup *cause, const FaultGroup *effect) {
    EACH (const FaultHit, hit, effect->hits)
        if (occurs_at(cause, &hit->place))
            return true;
    return false;
}

// The culprits (a set of Place) that the places of a fault wait for.
static GHashTable *culprits_awaited_by(const FaultGroup *group, GHashTable *awaited) {
    GHashTable *culprits = g_hash_table_new(NULL, NULL);
    EACH (const FaultHit, hit, group->hits) {
        Place *culprit = g_hash_table_lookup(awaited, hit->place.name);
        if (culprit)
            g_hash_table_add(culprits, culprit);
    }
    return culprits;
}

static gboolean is_place_of(void *place, G_GNUC_UNUSED void *value, void *group) {
    return occurs_at(group, place);
}

static bool leads_to(const Catalog *catalog, FaultGroup *cause, const FaultGroup *effect,
                     GHashTable *awaited_culprits) {
    const FaultHit *first = fault_group_first(cause), *second = fault_group_first(effect);
    if (cause == effect || cause->distant != effect->distant ||
        (second->time_us && first->time_us > second->time_us + LATE_CAUSE_US))
        return false;
    // An error that came before a timeout is not the report of that timeout.
    if (second->event->fault->unexplained && cause->tier >= TIER_SYMPTOM && fault_hit_compare(second, first) < 0)
        return false;
    if (first->fatal && cause->at_culprit && !effect->at_culprit && fault_hit_role(second) == ROLE_WAIT)
        return true;
    bool listed = catalog_leads_to(catalog, (CatalogEvent){cause->code, cause->attributes},
                                   (CatalogEvent){effect->code, effect->attributes});
    if (listed && share_a_place(cause, effect))
        return true;
    bool stalls = cause->tier <= TIER_NETWORK && fault_hit_role(second) == ROLE_WAIT;
    return (listed || stalls) && g_hash_table_find(awaited_culprits, is_place_of, cause);
}

// Links can form a loop. One that leads back to a chain under construction is dropped.
static void measure_chain(FaultGroup *group, GHashTable *open) {
    if (group->chain_length)
        return;
    group->chain_length = 1;
    g_hash_table_add(open, group);
    EACH (FaultGroup, effect, group->effects) {
        if (g_hash_table_contains(open, effect))
            continue;
        measure_chain(effect, open);
        effect->caused |= group->tier <= MAX(effect->tier, TIER_CAUSE);
        group->behind_finding |= effect->behind_finding && group->tier <= TIER_NETWORK;
        if (effect->chain_length >= group->chain_length && effect->chain_length < CHAIN_FAULTS) {
            group->chain_length = effect->chain_length + 1;
            group->next = effect;
        }
    }
    g_hash_table_remove(open, group);
}

static bool is_code_of_a_finding(const FaultGroup *group, const Report *report) {
    EACH (const Finding, finding, report->findings)
        if (g_strcmp0(finding->code, group->code) == 0)
            return true;
    return false;
}

void fault_groups_link(GPtrArray *groups, const Catalog *catalog, const Report *report) {
    g_autoptr(GHashTable) awaited = find_awaited_culprits(report);
    unsigned count = MIN(groups->len, LINKED_CODES);
    for (unsigned i = 0; i < count; i++) {
        FaultGroup *effect = groups->pdata[i];
        effect->behind_finding = is_code_of_a_finding(effect, report);
        g_autoptr(GHashTable) culprits = culprits_awaited_by(effect, awaited);
        for (unsigned j = 0; j < count; j++) {
            FaultGroup *cause = groups->pdata[j];
            if (leads_to(catalog, cause, effect, culprits))
                g_ptr_array_add(cause->effects, effect);
        }
    }
    g_autoptr(GHashTable) open = g_hash_table_new(NULL, NULL);
    EACH (FaultGroup, group, groups)
        measure_chain(group, open);
}
