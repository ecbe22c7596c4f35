// Finds the devices at the ends of failed KV-cache links, which join the instances of an inference service.
#include "aggregator/diagnose/attempt/attempt.h"
#include "common/each.h"

static Device *device_with_address(Attempt *attempt, const char *address) {
    Fd__Peer peer = FD__PEER__INIT;
    peer.address = EVENT_STRING(address);
    return attempt_resolve(attempt, NULL, &peer, true);
}

static void learn_address(Attempt *attempt, const JobNode *node, int physical, const Fd__Event *event) {
    char *address = event->fact_case == FD__EVENT__FACT_IDENTITY ? event->identity->address : NULL;
    if (event->fact_case == FD__EVENT__FACT_SETTING && g_str_equal(event->setting->name, "device_ip"))
        address = event->setting->value;
    if (address && *address && physical >= 0 && !g_hash_table_contains(attempt->addresses, address) &&
        attempt_scope_reaches(attempt->scope, node_time(node, event->time_us)))
        attempt_add_key(attempt, attempt->addresses, address, attempt_foreign_device(attempt, node, physical));
}

static bool is_foreign(const Attempt *attempt, const JobNode *node) {
    return !g_hash_table_contains(attempt->servers_by_name, node->name);
}

// An instance's own logs do not know the far end's address, so the rest of the service is asked.
static void learn_addresses_of_other_instances(Attempt *attempt) {
    EACH (const JobProcess, process, attempt->events->processes)
        if (is_foreign(attempt, process->node))
            EACH (const ProcessRun, run, process->runs)
                EACH (const Fd__Event, event, run->addresses)
                    learn_address(attempt, process->node, run->device, event);
    EACH (const JobNode, node, attempt->events->nodes)
        if (is_foreign(attempt, node))
            EACH (const Fd__Event, event, node->filed.events)
                learn_address(attempt, node, event->device, event);
}

void attempt_gather_kv_links(Attempt *attempt) {
    if (!attempt->events->is_inference || attempt->ended_cleanly)
        return;
    learn_addresses_of_other_instances(attempt);
    EACH (const JobNode, node, attempt->events->nodes) {
        Server *server = g_hash_table_lookup(attempt->servers_by_name, node->name);
        EACH (const Fd__Event, event, node->filed.events) {
            if (event->fact_case != FD__EVENT__FACT_KV_LINK ||
                !attempt_scope_reaches(attempt->scope, node_time(node, event->time_us)) ||
                attempt_outlived(attempt, node_time(node, MAX(event->time_us, event->last_us)), &attempt->recheck_us))
                continue;
            Device *from = server ? device_with_address(attempt, event->kv_link->local_address) : NULL;
            Device *to = from ? device_with_address(attempt, event->kv_link->remote_address) : NULL;
            PathFailure link = {{event, from, server, node_time(node, event->time_us)}, from, to, .stands = true};
            g_array_append_val(attempt->kv_links, link);
        }
    }
}
