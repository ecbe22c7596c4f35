// Finds the process that a console line is from or about, by the host, rank and pid that the line gives.
#include <string.h>

#include "aggregator/diagnose/attempt/attempt.h"
#include "common/each.h"

// The tables are filled at the first line that needs them. A key that two devices claim maps to NULL.
struct ConsoleWriters {
    Attempt *attempt;
    GHashTable *ranks;        // rank in the job -> Device
    GHashTable *pids;         // pid in the logs -> Device
    GHashTable *processes;    // Process -> Device
    GHashTable *server_ranks; // Server -> its devices that run a process (GPtrArray of Device)
    GHashTable *hosts;        // a node's name up to its first dot, in lower case -> Server
};

ConsoleWriters *writers_new(Attempt *attempt) {
    ConsoleWriters *writers = POOL_NEW(attempt->pool, ConsoleWriters);
    writers->attempt = attempt;
    return writers;
}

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

PlacedEvent writers_locate(ConsoleWriters *writers, Server *server, const Fd__Event *fault) {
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
