// Failed KV-cache links, which are the only edges between the instances of an inference service.
#include "aggregator/diagnose/rules/candidate.h"
#include "aggregator/diagnose/rules/path_advice.h"
#include "aggregator/diagnose/rules/queries.h"

// The failed links of the whole service. Addresses are interned.
typedef struct {
    Pool *pool;
    GHashTable *pairs;   // "source target"
    GHashTable *degrees; // address -> how many peers it failed with, either way
} KvFailures;

static void *pair_key(const KvFailures *all, const char *from, const char *to) {
    return (void *)pool_printf(all->pool, "%s %s", from, to);
}

static unsigned degree_of(const KvFailures *all, const char *address) {
    return GPOINTER_TO_UINT(g_hash_table_lookup(all->degrees, address));
}

static bool is_mutual(const KvFailures *all, const Fd__KvLink *link) {
    return g_hash_table_contains(all->pairs, pair_key(all, link->remote_address, link->local_address));
}

static void count_link(const KvFailures *all, const Fd__KvLink *link) {
    char *ends[] = {link->local_address, link->remote_address};
    if (!g_hash_table_add(all->pairs, pair_key(all, ends[0], ends[1])) || is_mutual(all, link))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++)
        g_hash_table_insert(all->degrees, ends[i], GUINT_TO_POINTER(degree_of(all, ends[i]) + 1));
}

// A link that one side could not make points to its target. One that failed both ways, or in mid-transfer, points to
// both ends, unless one of them fails with more peers.
static GPtrArray *suspects_of(const KvFailures *all, const GPtrArray *failures) {
    GPtrArray *suspects = pool_list(all->pool);
    g_autoptr(GHashTable) listed = g_hash_table_new(NULL, NULL);
    EACH (const PathFailure, failure, failures) {
        const Fd__KvLink *link = failure->seen.event->kv_link;
        bool mutual = is_mutual(all, link);
        int source_lead = ORDER(degree_of(all, link->local_address), degree_of(all, link->remote_address));
        if ((mutual || link->pull) && source_lead >= 0 && g_hash_table_add(listed, failure->from))
            g_ptr_array_add(suspects, failure->from);
        if (!(mutual && source_lead > 0) && g_hash_table_add(listed, failure->to))
            g_ptr_array_add(suspects, failure->to);
    }
    return suspects;
}

// One pull that failed fits a dead target as well as a bad link, and the links that would tell may be unread.
static bool may_name_a_victim(const Attempt *attempt, const PathFailure *first, const GPtrArray *suspects) {
    bool has_holes = attempt->unread->len || any_rank_is_unread(attempt) || (first->to->run && !attempt->is_watched);
    return has_holes && !target_was_alive(first) && suspects->len > 1 && suspects->pdata[0] == first->from;
}

void rule_kv_link(const Attempt *attempt, Candidates *out) {
    KvFailures all = {out->pool, pool_table(out->pool), pool_table(out->pool)};
    g_autoptr(GPtrArray) own = g_ptr_array_new();
    EACH_IN_ARRAY (PathFailure, failure, attempt->kv_links) {
        count_link(&all, failure->seen.event->kv_link);
        if (failure->to)
            g_ptr_array_add(own, failure);
    }
    if (!own->len)
        return;
    const PathFailure *first = own->pdata[0];
    Candidate candidate = {BASIS_KV_LINK,
                           "kv-link",
                           VERDICT_SUSPECTED,
                           ACTION_INVESTIGATE,
                           .since_us = first->seen.time_us,
                           .advice =
                               phrase(out->pool, "See first whether the processes at both ends are alive. Then %s.",
                                      path_checks(out->pool, first))};
    const GPtrArray *suspects = suspects_of(&all, own);
    bool is_open = !is_mutual(&all, first->seen.event->kv_link) && may_name_a_victim(attempt, first, suspects);
    candidate.state = is_open ? VERDICT_UNDETERMINED : candidate.state;
    Candidate *found = candidate_add(out, candidate, is_open ? NULL : suspects);
    candidate_suspects(found, is_open ? suspects : NULL);
    const char *link = phrase(out->pool,
                              first->seen.event->kv_link->pull ? N_("the pull from %s to %s failed")
                                                               : N_("the link from %s to %s failed"),
                              first->from->place.name, first->to->place.name);
    candidate_says(out, found,
                   is_open ? N_("Two instances could not exchange KV cache: %s.")
                           : N_("could not exchange KV cache with another instance: %s."),
                   own->len > 1 ? phrase(out->pool, "%s, among others", link) : link);
    EACH (const PathFailure, failure, own)
        candidate_cite(found, &failure->seen, NULL);
}
