// Places each catalogue match on its device, and keeps those that count for the attempt.
#include "aggregator/diagnose/attempt/attempt.h"
#include "aggregator/diagnose/faults/select.h"
#include "common/each.h"

// In collected logs, a process with neither a device nor a rank may be a mere helper, and cannot be told from others.
static bool is_identified(const Device *device) {
    return device && (device->place.device >= 0 || device->place.rank >= 0 || (device->run && device->run->start));
}

static void add_hit(Attempt *attempt, PlacedEvent seen, bool from_job) {
    FaultHit hit = {
        .event = seen.event,
        .entry = catalog_find(attempt->catalog, seen.event->fault->code),
        .place = seen.device ? seen.device->place : seen.server->place,
        .server = seen.server,
        .device = is_identified(seen.device) ? seen.device : NULL,
        .time_us = seen.time_us,
        .from_job = from_job,
    };
    g_array_append_val(attempt->hits, hit);
}

// A console runs on through restarts. Its lines go to the attempt that was running; those without a time, to the last.
static bool is_of_this_attempt(const Server *server, int64_t time_us) {
    return time_us ? time_us >= server->from_us && (!server->until_us || time_us < server->until_us)
                   : !server->until_us;
}

static void read_node(Attempt *attempt, ConsoleWriters *writers, Server *server, FaultScope *scope) {
    EACH (const Fd__Event, event, server->events) {
        int64_t time_us = node_time(server->node, event->time_us);
        scope->has_console |= event_is_mark(event, FD__MARK__KIND__ACTIVE);
        if (event_is_mark(event, FD__MARK__KIND__ACTIVE) && is_of_this_attempt(server, time_us)) {
            scope->console_start_us = earliest(scope->console_start_us, time_us);
            scope->console_end_us = MAX(scope->console_end_us, time_us);
        }
        if (event->fact_case != FD__EVENT__FACT_FAULT ||
            (event->fault->during_job && !is_of_this_attempt(server, time_us)))
            continue;
        bool names_own_pid = event->pid >= 0 && (g_hash_table_contains(server->pids, GINT_TO_POINTER(event->pid)) ||
                                                 g_hash_table_contains(server->host_pids, GINT_TO_POINTER(event->pid)));
        add_hit(attempt, writers_locate(writers, server, event), *event->process || names_own_pid);
    }
    scope->host_pids_known |= g_hash_table_size(server->host_pids) > 0;
}

bool attempt_uses(const char *node, int device, void *user) {
    const Attempt *attempt = user;
    const Server *server = node ? g_hash_table_lookup(attempt->servers_by_name, node) : NULL;
    // With ranks missing from the logs, any device may have been one of theirs.
    bool all_ranks_known = attempt->world && (int)attempt->rank_count >= attempt->world->size;
    if (!server || device < 0 || !all_ranks_known)
        return server != NULL;
    const Device *known = g_hash_table_lookup(server->devices, GINT_TO_POINTER(device));
    return known && known->run;
}

static bool uses_place(const Place *place, void *attempt) {
    return attempt_uses(place->node, place->device, attempt);
}

void attempt_gather_faults(Attempt *attempt) {
    FaultScope scope = {.start_us = attempt->start_us, .end_us = attempt->end_us, .uses = uses_place, .user = attempt};
    if (attempt->running && attempt->start_us)
        scope.end_us = MAX(scope.end_us, attempt->now_us);
    EACH_IN_ARRAY (Rank, rank, attempt->ranks) {
        EACH (const Fd__Event, event, rank->run->evidence) {
            if (event->fact_case != FD__EVENT__FACT_FAULT)
                continue;
            Server *server = rank->device->server;
            Device *device = event->device >= 0 ? attempt_device(attempt, server, event->device) : rank->device;
            add_hit(attempt, (PlacedEvent){event, device, server, node_time(server->node, event->time_us)}, true);
        }
    }
    ConsoleWriters *writers = writers_new(attempt);
    EACH (Server, server, attempt->servers)
        if (server->node)
            read_node(attempt, writers, server, &scope);
    attempt->console_end_us = scope.console_end_us;
    fault_hits_select(attempt->hits, &scope);
}
