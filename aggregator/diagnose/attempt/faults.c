// Places each catalogue match on its device, and keeps those that count for the attempt.
#include <string.h>

#include "aggregator/diagnose/attempt/attempt.h"
#include "aggregator/diagnose/events/console_runs.h"
#include "aggregator/diagnose/faults/faults.h"
#include "common/catalog/npu_event.h"
#include "common/each.h"

// Finds the process that a console line is from or about, by the host, rank and pid that the line gives.
// The tables are filled at the first line that needs them. A key that two devices claim maps to NULL.
typedef struct {
    Attempt *attempt;
    GHashTable *ranks;        // rank in the job -> Device
    GHashTable *pids;         // pid in the logs -> Device
    GHashTable *processes;    // Process -> Device
    GHashTable *server_ranks; // Server -> its devices that run a process (GPtrArray of Device)
    GHashTable *hosts;        // a node's name up to its first dot, in lower case -> Server
} ConsoleWriters;

static void register_owner(GHashTable *table, const void *key, void *owner) {
    g_hash_table_insert(table, (void *)key, g_hash_table_contains(table, key) ? NULL : owner);
}

static const char *short_name(Attempt *attempt, const char *host) {
    g_autofree char *name = g_ascii_strdown(host, g_hostname_is_ip_address(host) ? -1 : (gssize)strcspn(host, "."));
    return pool_string(attempt->pool, name);
}

static void fill_tables(ConsoleWriters *writers) {
    Attempt *attempt = writers->attempt;
    writers->ranks = pool_table(attempt->pool);
    writers->pids = pool_table(attempt->pool);
    writers->processes = pool_table(attempt->pool);
    writers->server_ranks = pool_table(attempt->pool);
    writers->hosts = pool_table(attempt->pool);
    EACH (Server, server, attempt->servers) {
        g_hash_table_insert(writers->server_ranks, server, pool_list(attempt->pool));
        if (server->node)
            register_owner(writers->hosts, short_name(attempt, server->node->name), server);
    }
    EACH_IN_ARRAY (const Rank, rank, attempt->ranks) {
        Device *device = rank->device;
        g_hash_table_insert(writers->processes, rank->run->process, device);
        if (rank->run != device->run)
            continue;
        g_ptr_array_add(g_hash_table_lookup(writers->server_ranks, device->server), device);
        if (device->run->pid >= 0)
            register_owner(writers->pids, GINT_TO_POINTER(device->run->pid), device);
        if (device->place.rank >= 0)
            register_owner(writers->ranks, GINT_TO_POINTER(device->place.rank), device);
    }
}

// By its name, or by the address that its ranks gave HCCL.
static Server *server_of_host(const ConsoleWriters *writers, const char *host) {
    Server *server = g_hash_table_lookup(writers->hosts, short_name(writers->attempt, host));
    server = server ? server : g_hash_table_lookup(writers->attempt->servers_by_id, host);
    return server && (void *)server != writers->attempt && server->node ? server : NULL;
}

static Device *rank_with_pid(const ConsoleWriters *writers, Server *server, int pid) {
    const GPtrArray *server_ranks = g_hash_table_lookup(writers->server_ranks, server);
    Device *found = NULL;
    unsigned count = 0;
    EACH (Device, device, pid >= 0 ? server_ranks : NULL) {
        if (device->run->pid == pid) {
            found = device;
            count++;
        }
    }
    return count == 1 ? found : NULL;
}

// Without the launcher's own word, a server's ranks are counted in order, which takes all of them.
static Device *rank_with_local_rank(const ConsoleWriters *writers, Server *server, int local_rank) {
    const GPtrArray *server_ranks = local_rank >= 0 ? g_hash_table_lookup(writers->server_ranks, server) : NULL;
    int lowest = G_MAXINT;
    EACH (Device, device, server_ranks) {
        if (process_run_launcher_rank(device->run) >= 0 &&
            process_run_variable(device->run, "LOCAL_RANK") == local_rank)
            return device;
        lowest = MIN(lowest, device->place.rank);
    }
    if (server->has_launcher || lowest < 0 || writers->attempt->rank_count != attempt_world_size(writers->attempt))
        return NULL;
    EACH (Device, device, server_ranks)
        if (device->place.rank - lowest == local_rank)
            return device;
    return NULL;
}

static Device *sole_writer(const ConsoleWriters *writers, const Server *server, const Fd__Event *event) {
    return g_hash_table_lookup(writers->processes, g_hash_table_lookup(server->node->processes, event->process));
}

// Pids repeat across nodes, and an engine of an inference service numbers its ranks by itself. So a rank counts for
// more than a pid only if a launcher gave it.
static Device *named_process(const ConsoleWriters *writers, Server *server, const Fd__Event *event) {
    const Fd__ConsoleLine *line = event->fault->console;
    Device *by_rank = g_hash_table_lookup(writers->ranks, GINT_TO_POINTER(line->rank));
    if (by_rank && process_run_launcher_rank(by_rank->run) >= 0)
        return by_rank;
    return rank_with_pid(writers, server, event->pid)
               ?: by_rank ?: rank_with_local_rank(writers, server, line->local_rank);
}

// A console may go back to earlier runs, whose ranks had the same numbers.
static Device *unless_later(Device *device, const Fd__Event *event, int64_t time_us) {
    const ProcessRun *run = device ? device->run : NULL;
    if (!run || run->pid == event->pid)
        return device;
    bool began_later = time_us && time_us < node_time(device->server->node, run->begin_us) - HANDOVER_US;
    return began_later || (event->fault->console->exit_code && event->pid >= 0 && !run->start) ? NULL : device;
}

// `server` is where the console is, which may hold the lines of many ranks, and of other nodes.
static PlacedEvent writers_locate(ConsoleWriters *writers, Server *server, const Fd__Event *fault) {
    int64_t time_us = node_time(server->node, fault->time_us);
    Attempt *attempt = writers->attempt;
    const Fd__ConsoleLine *line = fault->fault->console;
    if (!line)
        return (PlacedEvent){fault, attempt_locate(attempt, server, fault, fault->fault->logical_device), server,
                             time_us};
    if (!writers->ranks)
        fill_tables(writers);
    Server *host = *line->host ? server_of_host(writers, line->host) : server;
    // A host that we do not know may be any node of the job, so only what is unique in the job tells.
    if (!host && attempt->servers->len > 1) {
        Device *device = g_hash_table_lookup(writers->ranks, GINT_TO_POINTER(line->rank))
                             ?: g_hash_table_lookup(writers->pids, GINT_TO_POINTER(fault->pid));
        device = unless_later(device, fault, time_us);
        return (PlacedEvent){fault, device, device ? device->server : server, time_us};
    }
    Device *device = unless_later(named_process(writers, host ?: server, fault), fault, time_us)
                         ?: sole_writer(writers, server, fault);
    server = device ? device->server : host ?: server;
    if (!device || (fault->device >= 0 && device->place.device >= 0))
        device = attempt_locate(attempt, server, fault, fault->fault->logical_device);
    return (PlacedEvent){fault, device, server, time_us};
}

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
    hit.entry = catalog_weigh(attempt->catalog, hit.entry, fault_hit_attribute(&hit, NPU_EVENT_SEVERITY),
                              fault_hit_attribute(&hit, NPU_EVENT_PREDATES_JOB) != NULL);
    g_array_append_val(attempt->hits, hit);
}

// A console runs on through restarts. Its lines go to the attempt that was running; those without a time, to the last.
static bool is_of_this_attempt(const Server *server, int64_t time_us) {
    return time_us ? time_us >= server->from_us && (!server->until_us || time_us < server->until_us)
                   : !server->until_us;
}

// Where the attempt has processes, it is the run that had begun when they did.
static bool is_of_another_run(const Attempt *attempt, const Server *server, const ConsoleRuns *runs,
                              const Fd__Event *event) {
    const Fd__Event *next;
    unsigned later = console_runs_after(runs, event, &next);
    if (!attempt->has_plog)
        return later != attempt->scope->later_console_runs;
    if (!next || !next->time_us)
        return next && !event->time_us;
    return event->time_us <= next->time_us && node_time(server->node, next->time_us) <= attempt->start_us;
}

// A console that prints no year gets that of its file, which may have been copied long after the job.
static int64_t console_time_us(const Attempt *attempt, const Fd__Event *event, int64_t time_us) {
    bool is_in_other_year = time_us && attempt->end_us && ABS(time_us - attempt->end_us) > HALF_YEAR_US;
    return is_in_other_year && !attempt->is_watched
               ? time_us + year_nearest(event->wall_us, attempt->end_us) - event->wall_us
               : time_us;
}

static void read_node(Attempt *attempt, ConsoleWriters *writers, Server *server, FaultScope *scope) {
    g_autoptr(ConsoleRuns) runs = console_runs_new(server->events);
    EACH (const Fd__Event, event, server->events) {
        int64_t time_us = node_time(server->node, event->time_us);
        bool is_fault = event->fact_case == FD__EVENT__FACT_FAULT;
        bool dates_console = event_is_mark(event, FD__MARK__KIND__ACTIVE) || event_begins_run(event);
        scope->has_console |= dates_console;
        if (!is_fault && !dates_console)
            continue;
        if ((dates_console || event->fault->during_job) &&
            (!is_of_this_attempt(server, time_us) || is_of_another_run(attempt, server, runs, event)))
            continue;
        // The last time that a console printed is its latest run's.
        if (dates_console || (attempt->scope->later_console_runs && event->fault->console)) {
            time_us = console_time_us(attempt, event, time_us);
            scope->console_start_us = earliest(scope->console_start_us, time_us);
            scope->console_end_us = MAX(scope->console_end_us, time_us);
        }
        if (dates_console)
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
    const PlacedEvent *death = attempt_first_failed_exit(attempt);
    scope.died_us = death ? death->time_us : 0;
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
    ConsoleWriters writers = {.attempt = attempt};
    EACH (Server, server, attempt->servers)
        if (server->node)
            read_node(attempt, &writers, server, &scope);
    attempt->console_end_us = scope.console_end_us;
    scope.earlier_alarms = attempt->earlier_alarms = pool_array(attempt->pool, sizeof(FaultHit));
    fault_hits_select(attempt->hits, &scope);
}
