// Failed KV-cache links, which are the only edges between the instances of an inference service.
#include "aggregator/diagnose/rules/rules.h"

static Device *device_with_address(Scene *scene, const char *address) {
    Fd__Peer peer = FD__PEER__INIT;
    peer.address = EVENT_STRING(address);
    return scene_resolve(scene, NULL, &peer, true);
}

static void learn_address(Scene *scene, const Node *node, int physical, const Fd__Event *event) {
    char *address = event->fact_case == FD__EVENT__FACT_IDENTITY ? event->identity->address : NULL;
    if (event->fact_case == FD__EVENT__FACT_SETTING && g_str_equal(event->setting->name, "device_ip"))
        address = event->setting->value;
    if (address && *address && physical >= 0 && !g_hash_table_contains(scene->addresses, address))
        g_hash_table_insert(scene->addresses, address, scene_foreign_device(scene, node, physical));
}

static bool is_foreign(const Scene *scene, const Node *node) {
    return !g_hash_table_contains(scene->servers_by_name, node->name);
}

// An instance's own logs do not know the far end's address, so the rest of the service is asked.
static void learn_addresses_of_other_instances(Scene *scene) {
    EACH (const Process, process, scene->history->processes)
        if (is_foreign(scene, process->node))
            EACH (const Life, life, process->lives)
                EACH (const Fd__Event, event, life->addresses)
                    learn_address(scene, process->node, life->device, event);
    EACH (const Node, node, scene->history->nodes)
        if (is_foreign(scene, node))
            EACH (const Fd__Event, event, node->ledger.events)
                learn_address(scene, node, event->device, event);
}

// The failed links of the whole service. Addresses are interned.
typedef struct {
    GHashTable *pairs;   // "source target"
    GHashTable *degrees; // address -> how many peers it failed with, either way
} Service;

static const char *pair_key(Scene *scene, const char *from, const char *to) {
    return pool_printf(scene->pool, "%s %s", from, to);
}

static unsigned degree_of(const Service *service, const char *address) {
    return GPOINTER_TO_UINT(g_hash_table_lookup(service->degrees, address));
}

static bool is_mutual(Scene *scene, const Service *service, const Fd__KvLink *link) {
    return g_hash_table_contains(service->pairs, pair_key(scene, link->remote_address, link->local_address));
}

static void count_link(Scene *scene, const Service *service, const Fd__KvLink *link) {
    char *ends[] = {link->local_address, link->remote_address};
    if (!g_hash_table_add(service->pairs, (void *)pair_key(scene, ends[0], ends[1])) || is_mutual(scene, service, link))
        return;
    for (size_t i = 0; i < G_N_ELEMENTS(ends); i++)
        g_hash_table_insert(service->degrees, ends[i], GUINT_TO_POINTER(degree_of(service, ends[i]) + 1));
}

// Returns this instance's own links, as Contact.
static GArray *read_links(Scene *scene, const Service *service) {
    GArray *contacts = pool_array(scene->pool, sizeof(Contact));
    EACH (const Node, node, scene->history->nodes) {
        Server *server = g_hash_table_lookup(scene->servers_by_name, node->name);
        EACH (const Fd__Event, event, node->ledger.events) {
            if (event->fact_case != FD__EVENT__FACT_KV_LINK ||
                scene_outlived(scene, node_time(node, MAX(event->time_us, event->last_us))))
                continue;
            count_link(scene, service, event->kv_link);
            Device *from = server ? device_with_address(scene, event->kv_link->local_address) : NULL;
            Device *to = from ? device_with_address(scene, event->kv_link->remote_address) : NULL;
            Contact contact = {{event, from, server, node_time(node, event->time_us)}, from, to, .stands = true};
            if (to)
                g_array_append_val(contacts, contact);
        }
    }
    return contacts;
}

static void list_ends(Scene *scene, const GArray *links) {
    GHashTable *listed = pool_table(scene->pool);
    EACH_IN_ARRAY (const Contact, link, links) {
        Device *ends[] = {link->from, link->to};
        for (size_t i = 0; i < G_N_ELEMENTS(ends); i++)
            if (g_hash_table_add(listed, ends[i]))
                g_ptr_array_add(scene->report->inference_devices, (void *)ends[i]->place.name);
        if (scene->kv_symptom != SYMPTOM_KV_PULL)
            scene->kv_symptom = link->sighting.event->kv_link->pull ? SYMPTOM_KV_PULL : SYMPTOM_KV_LINK;
    }
}

// A link that one side could not make accuses its target. One that failed both ways, or in mid-transfer, accuses both
// ends, unless one of them fails with more peers.
static GPtrArray *suspects_of(Scene *scene, const Service *service, const GArray *links) {
    GPtrArray *suspects = pool_list(scene->pool);
    GHashTable *seen = pool_table(scene->pool);
    EACH_IN_ARRAY (const Contact, contact, links) {
        const Fd__KvLink *link = contact->sighting.event->kv_link;
        bool mutual = is_mutual(scene, service, link);
        int source_lead = ORDER(degree_of(service, link->local_address), degree_of(service, link->remote_address));
        if ((mutual || link->pull) && source_lead >= 0 && g_hash_table_add(seen, contact->from))
            g_ptr_array_add(suspects, contact->from);
        if (!(mutual && source_lead > 0) && g_hash_table_add(seen, contact->to))
            g_ptr_array_add(suspects, contact->to);
    }
    return suspects;
}

void rule_kv_link(Scene *scene) {
    if (!scene->history->is_inference)
        return;
    learn_addresses_of_other_instances(scene);
    Service service = {pool_table(scene->pool), pool_table(scene->pool)};
    const GArray *links = read_links(scene, &service);
    list_ends(scene, links);
    if (!links->len || scene->report->findings->len)
        return;
    Charge charge = {"kv-link", VERDICT_SUSPECTED, ACTION_INVESTIGATE,
                     .since_us = g_array_index(links, Contact, 0).sighting.time_us,
                     .advice = "See first whether the processes at both ends are alive, then check their ports with "
                               "hccn_tool."};
    Finding *finding = finding_add(scene, charge, suspects_of(scene, &service, links));
    finding_says(scene, finding, "could not exchange KV cache with another instance.");
    EACH_IN_ARRAY (const Contact, link, links)
        finding_cite(scene, finding, &link->sighting, NULL);
}
