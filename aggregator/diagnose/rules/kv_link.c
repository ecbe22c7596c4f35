// Failed KV-cache links, which are the only edges between the instances of an inference service.
#include "aggregator/diagnose/rules/rules.h"

static Device *device_with_address(Attempt *attempt, const char *address) {
    Fd__Peer peer = FD__PEER__INIT;
    peer.address = EVENT_STRING(address);
    return attempt_resolve(attempt, NULL, &peer, true);
}

static void learn_address(Attempt *attempt, const Node *node, int physical, const Fd__Event *event) {
    char *address = event->fact_case == FD__EVENT__FACT_IDENTITY ? event->identity->address : NULL;
    if (event->fact_case == FD__EVENT__FACT_SETTING && g_str_equal(event->setting->name, "device_ip"))
        address = event->setting->value;
    if (address && *address && physical >= 0 && !g_hash_table_contains(attempt->addresses, address))
        g_hash_table_insert(attempt->addresses, address, attempt_foreign_device(attempt, node, physical));
}

static bool is_foreign(const Attempt *attempt, const Node *node) {
    return !g_hash_table_contains(attempt->servers_by_name, node->name);
}

// An instance's own logs do not know the far end's address, so the rest of the service is asked.
static void learn_addresses_of_other_instances(Attempt *attempt) {
    EACH (const Process, process, attempt->events->processes)
        if (is_foreign(attempt, process->node))
            EACH (const ProcessRun, run, process->runs)
                EACH (const Fd__Event, event, run->addresses)
                    learn_address(attempt, process->node, run->device, event);
    EACH (const Node, node, attempt->events->nodes)
        if (is_foreign(attempt, node))
            EACH (const Fd__Event, event, node->ledger.events)
                learn_address(attempt, node, event->device, event);
}

// The failed links of the whole service. Addresses are interned.
typedef struct {
    GHashTable *pairs;   // "source target"
    GHashTable *degrees; // address -> how many peers it failed with, either way
} Service;

static const char *pair_key(Attempt *attempt, const char *from, const char *to) {
    return pool_printf(attempt->pool, "%s %s", from, to);
}

static unsigned degree_of(const Service *service, const char *address) {
    return GPOINTER_TO_UINT(g_hash_table_lookup(service->degrees, address));
}

static bool is_mutual(Attempt *attempt, const Service *service, const Fd__KvLink *link) {
    return g_hash_table_contains(service->pairs, pair_key(attempt, link->remote_address, link->local_address));
}

static void count_link(Attempt *attempt, const Service *service, const Fd__KvLink *link) {
    char *ends[] = {link->local_address, link->remote_address};
    if (!g_hash_table_add(service->pairs, (void *)pair_key(attempt, ends[0], ends[1])) ||
        is_mutual(attempt, service, link))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++)
        g_hash_table_insert(service->degrees, ends[i], GUINT_TO_POINTER(degree_of(service, ends[i]) + 1));
}

// Returns this instance's own links, as PathFailure.
static GArray *read_links(Attempt *attempt, const Service *service) {
    GArray *path_failures = pool_array(attempt->pool, sizeof(PathFailure));
    EACH (const Node, node, attempt->events->nodes) {
        Server *server = g_hash_table_lookup(attempt->servers_by_name, node->name);
        EACH (const Fd__Event, event, node->ledger.events) {
            if (event->fact_case != FD__EVENT__FACT_KV_LINK ||
                attempt_outlived(attempt, node_time(node, MAX(event->time_us, event->last_us)), &attempt->recheck_us))
                continue;
            count_link(attempt, service, event->kv_link);
            Device *from = server ? device_with_address(attempt, event->kv_link->local_address) : NULL;
            Device *to = from ? device_with_address(attempt, event->kv_link->remote_address) : NULL;
            PathFailure failure = {{event, from, server, node_time(node, event->time_us)}, from, to, .stands = true};
            if (to)
                g_array_append_val(path_failures, failure);
        }
    }
    return path_failures;
}

static void list_ends(Attempt *attempt, const GArray *links) {
    GHashTable *listed = pool_table(attempt->pool);
    EACH_IN_ARRAY (const PathFailure, link, links) {
        Device *ends[] = {link->from, link->to};
        for (size_t i = 0; i < G_N_ELEMENTS(ends); i++)
            if (g_hash_table_add(listed, ends[i]))
                g_ptr_array_add(attempt->report->inference_devices, (void *)ends[i]->place.name);
        if (attempt->kv_symptom != SYMPTOM_KV_PULL)
            attempt->kv_symptom = link->seen.event->kv_link->pull ? SYMPTOM_KV_PULL : SYMPTOM_KV_LINK;
    }
}

// A link that one side could not make accuses its target. One that failed both ways, or in mid-transfer, accuses both
// ends, unless one of them fails with more peers.
static GPtrArray *suspects_of(Attempt *attempt, const Service *service, const GArray *links) {
    GPtrArray *suspects = pool_list(attempt->pool);
    GHashTable *seen = pool_table(attempt->pool);
    EACH_IN_ARRAY (const PathFailure, failure, links) {
        const Fd__KvLink *link = failure->seen.event->kv_link;
        bool mutual = is_mutual(attempt, service, link);
        int source_lead = ORDER(degree_of(service, link->local_address), degree_of(service, link->remote_address));
        if ((mutual || link->pull) && source_lead >= 0 && g_hash_table_add(seen, failure->from))
            g_ptr_array_add(suspects, failure->from);
        if (!(mutual && source_lead > 0) && g_hash_table_add(seen, failure->to))
            g_ptr_array_add(suspects, failure->to);
    }
    return suspects;
}

void rule_kv_link(Attempt *attempt) {
    if (!attempt->events->is_inference)
        return;
    learn_addresses_of_other_instances(attempt);
    Service service = {pool_table(attempt->pool), pool_table(attempt->pool)};
    const GArray *links = read_links(attempt, &service);
    list_ends(attempt, links);
    if (!links->len || attempt->report->findings->len)
        return;
    Charge charge = {"kv-link", VERDICT_SUSPECTED, ACTION_INVESTIGATE,
                     .since_us = g_array_index(links, PathFailure, 0).seen.time_us,
                     .advice = "See first whether the processes at both ends are alive, then check their ports with "
                               "hccn_tool."};
    Finding *finding = finding_add(attempt, charge, suspects_of(attempt, &service, links));
    finding_says(attempt, finding, "could not exchange KV cache with another instance.");
    EACH_IN_ARRAY (const PathFailure, link, links)
        finding_cite(attempt, finding, &link->seen, NULL);
}
