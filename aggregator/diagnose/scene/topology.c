// Puts each life on its device, and learns which names and addresses mean which device.
#include <string.h>

#include "aggregator/diagnose/scene/scene.h"
#include "common/each.h"

// A communicator this small is taken to sit on its root's server when nothing else gives that server's id.
enum { SMALLEST_SERVER = 8 };

static Server *add_server(Scene *scene, const char *name, Node *node) {
    Server *server = POOL_NEW(scene->pool, Server);
    name = report_keep(scene->report, name);
    *server = (Server){
        .place = place_of(name, node ? name : NULL, -1),
        .node = node,
        .devices = pool_table(scene->pool),
        .logical = pool_table(scene->pool),
        .vnics = pool_table(scene->pool),
        .pids = pool_table(scene->pool),
        .host_pids = pool_table(scene->pool),
        .super_pod = "",
    };
    g_ptr_array_add(scene->servers, server);
    return server;
}

Server *scene_server(Scene *scene, Node *node) {
    Server *server = g_hash_table_lookup(scene->servers_by_name, node->name);
    if (!server)
        g_hash_table_insert(scene->servers_by_name, (void *)node->name, server = add_server(scene, node->name, node));
    return server;
}

static Device *add_device(Scene *scene, Server *server, Place place) {
    Device *device = POOL_NEW(scene->pool, Device);
    *device = (Device){.place = place, .index = scene->devices->len, .server = server};
    g_ptr_array_add(scene->devices, device);
    return device;
}

Device *scene_device(Scene *scene, Server *server, int physical) {
    Device *device = g_hash_table_lookup(server->devices, GINT_TO_POINTER(physical));
    if (device)
        return device;
    const char *name = report_printf(scene->report, "%s device-%d", server->place.name, physical);
    device = add_device(scene, server, place_of(name, server->place.node, physical));
    g_hash_table_insert(server->devices, GINT_TO_POINTER(physical), device);
    return device;
}

Device *scene_stranger(Scene *scene, const char *name) {
    name = pool_string(scene->pool, name);
    Device *device = g_hash_table_lookup(scene->strangers, name);
    if (!device) {
        device = add_device(scene, NULL, place_of(report_keep(scene->report, name), NULL, -1));
        g_hash_table_insert(scene->strangers, (void *)name, device);
    }
    return device;
}

Device *scene_foreign_device(Scene *scene, const Node *node, int physical) {
    Device *device = scene_stranger(scene, pool_printf(scene->pool, "%s device-%d", node->name, physical));
    device->place = place_of(device->place.name, report_keep(scene->report, node->name), physical);
    return device;
}

// A table entry that two owners claim points to `contested` and so identifies neither.
static void claim(GHashTable *table, const void *key, void *owner, void *contested) {
    const void *known = g_hash_table_lookup(table, key);
    g_hash_table_insert(table, (void *)key, !known || known == owner ? owner : contested);
}

static void *owner_of(GHashTable *table, const void *key, const void *contested) {
    void *owner = g_hash_table_lookup(table, key);
    return owner == contested ? NULL : owner;
}

static Server *server_named(Scene *scene, Server *writer, const char *id) {
    if (!*id)
        return writer;
    Server *server = g_hash_table_lookup(scene->servers_by_id, id);
    if (!server)
        g_hash_table_insert(scene->servers_by_id, (void *)id, server = add_server(scene, id, NULL));
    return (void *)server == scene ? NULL : server;
}

// vNIC addresses repeat across servers: the writer's own server is tried first, then its super pod.
static Device *device_at(Scene *scene, const Server *writer, const char *address) {
    Device *device = writer ? g_hash_table_lookup(writer->vnics, address) : NULL;
    if (!device && writer && *writer->super_pod)
        device = owner_of(scene->addresses, pool_printf(scene->pool, "%s %s", writer->super_pod, address), scene);
    return device ? device : owner_of(scene->addresses, address, scene);
}

Device *scene_resolve(Scene *scene, Server *writer, const Fd__Peer *peer, bool or_stranger) {
    if (!peer)
        return NULL;
    Device *device = *peer->address ? device_at(scene, writer, peer->address) : NULL;
    Server *server = !device && peer->device >= 0 ? server_named(scene, writer, peer->server) : NULL;
    if (server)
        return scene_device(scene, server, peer->device);
    return !device && or_stranger && *peer->address ? scene_stranger(scene, peer->address) : device;
}

// Without a better map a logical id is taken for the physical one, as on a whole server.
static Device *device_by_logical_id(Scene *scene, Server *server, int logical) {
    const void *known = g_hash_table_lookup(server->logical, GINT_TO_POINTER(logical));
    return logical < 0 || known == server ? NULL : known ? (Device *)known : scene_device(scene, server, logical);
}

Device *scene_locate(Scene *scene, Server *server, const Fd__Event *event, int logical) {
    if (event->device >= 0)
        return scene_device(scene, server, event->device);
    // The kernel counts pids in its own namespace; a console prints the process's.
    bool from_kernel = g_str_has_prefix(event->source, "OS") && g_hash_table_size(server->host_pids);
    Device *device = owner_of(from_kernel ? server->host_pids : server->pids, GINT_TO_POINTER(event->pid), server);
    return device ? device : device_by_logical_id(scene, server, logical);
}

static void seat(Scene *scene, Life *life, Device *device) {
    Server *server = device->server;
    g_array_append_vals(scene->ranks, &(Rank){life, device}, 1);
    if (!device->life) {
        server->ranks++;
        scene->rank_count++;
    }
    if (!device->life || life->memberships || !device->life->memberships)
        device->life = life;
    if (life->device >= 0 && life->logical_device >= 0)
        claim(server->logical, GINT_TO_POINTER(life->logical_device), device, server);
    if (life->pid >= 0 && device->place.device >= 0)
        claim(server->pids, GINT_TO_POINTER(life->pid), device, server);
    if (life->start && life->start->start->host_pid >= 0)
        claim(server->host_pids, GINT_TO_POINTER(life->start->start->host_pid), device, server);
}

static int world_rank_of(const Life *life) {
    const Membership *largest = life_widest(life);
    return largest ? largest->rank : life_launcher_rank(life);
}

static int device_in_rank_table(GHashTable *table, const Life *life) {
    const Fd__Peer *entry = g_hash_table_lookup(table, GINT_TO_POINTER(world_rank_of(life)));
    return entry && (!*life->server || life->server == entry->server) ? entry->device : -1;
}

// Launchers number a server's ranks in the order of its devices. Where the other ranks bear that out, a process
// that died before it said who it was has the device that its rank points to or, with no rank, the only one left.
static int device_among_neighbours(const Server *server, const Life *life, int devices_a_server) {
    int offset = INT32_MIN, witnesses = 0, free_device = -1, free_count = 0;
    for (int physical = 0; physical < devices_a_server; physical++) {
        const Device *device = g_hash_table_lookup(server->devices, GINT_TO_POINTER(physical));
        if (!device || !device->life) {
            free_device = physical;
            free_count++;
        } else if (world_rank_of(device->life) >= 0) {
            if (witnesses++ && offset != world_rank_of(device->life) - physical)
                return -1;
            offset = world_rank_of(device->life) - physical;
        }
    }
    if (witnesses < 2)
        return -1;
    if (world_rank_of(life) < 0)
        return free_count == 1 ? free_device : -1;
    int64_t physical = (int64_t)world_rank_of(life) - offset;
    return physical >= 0 && physical < devices_a_server ? (int)physical : -1;
}

static int logical_id_in_faults(const Life *life) {
    EACH (const Fd__Event, event, life->evidence)
        if (event->fact_case == FD__EVENT__FACT_FAULT && event->fault->logical_device >= 0)
            return event->fault->logical_device;
    return -1;
}

static bool has_spoken(const Life *life) {
    return life->memberships || life->evidence || life->blocks || life->restarted;
}

static void seat_nameless(Scene *scene, Life *life, int devices_a_server) {
    Server *server = scene_server(scene, life->process->node);
    Device *device = owner_of(server->pids, GINT_TO_POINTER(life->pid), server);
    int physical = device || life->restarted ? -1 : device_among_neighbours(server, life, devices_a_server);
    if (physical >= 0)
        device = scene_device(scene, server, physical);
    if (!has_spoken(life) && device && device->life)
        return;
    device = device ? device : device_by_logical_id(scene, server, logical_id_in_faults(life));
    if (!device) {
        const char *name = report_printf(scene->report, "%s device-Unknown", server->place.name);
        device = add_device(scene, server, place_of(name, server->place.node, -1));
    }
    seat(scene, life, device);
}

// Helpers and forked children write logs too. Of those that say nothing, only a launcher's rank takes part, and not
// a start script if the program that it runs is known.
static void seat_silent(Scene *scene, const GPtrArray *lives, int devices_a_server) {
    g_autoptr(GHashTable) taken = g_hash_table_new(NULL, NULL);
    EACH_IN_ARRAY (const Rank, rank, lives->len ? scene->ranks : NULL) {
        int variable = life_variable(rank->life, "RANK");
        g_hash_table_add(taken, GINT_TO_POINTER(variable >= 0 ? variable : world_rank_of(rank->life)));
    }
    for (int workers = 0; workers <= 1; workers++)
        EACH (Life, life, lives)
            if (!has_spoken(life) && world_rank_of(life) >= 0 && life_is_worker(life) == workers &&
                g_hash_table_add(taken, GINT_TO_POINTER(world_rank_of(life))))
                seat_nameless(scene, life, devices_a_server);
}

static int64_t exit_time(const Life *life) {
    return life->exit ? node_time(life->process->node, life->exit->time_us) : INT64_MAX;
}

// A fork has no rank of its own until it joins. If it is the first to fail while the others still wait to meet, it is
// the one that they wait for.
static void seat_early_failure(Scene *scene, const GPtrArray *lives, int devices_a_server) {
    Life *first = NULL;
    EACH (Life, life, lives) {
        const Fd__ProcessExit *exit = life->exit ? life->exit->exit : NULL;
        bool has_failed = exit && (exit->signal || exit->status > 0) && !is_request_to_stop(exit_signal(exit));
        if (has_failed && !has_spoken(life) && world_rank_of(life) < 0 &&
            (!first || exit_time(life) < exit_time(first)))
            first = life;
    }
    if (!first || !scene->rank_count)
        return;
    EACH_IN_ARRAY (const Rank, rank, scene->ranks) {
        const Membership *widest = life_widest(rank->life);
        if (exit_time(rank->life) <= exit_time(first) ||
            (widest && (widest->size <= (int)scene->rank_count || (widest->ready_us && *widest->generated_id))))
            return;
    }
    seat_nameless(scene, first, devices_a_server);
}

// Where no process says who it is, those that an agent watched are all that shows how the job ended. A helper is
// stopped when its program ends, however that ends.
static void seat_watched(Scene *scene, const GPtrArray *lives) {
    bool any_ended_by_itself = false;
    EACH (const Life, life, lives)
        any_ended_by_itself |= life->exit && !is_request_to_stop(exit_signal(life->exit->exit));
    EACH (Life, life, lives)
        if (life->start && !(any_ended_by_itself && life->exit && is_request_to_stop(exit_signal(life->exit->exit))))
            seat_nameless(scene, life, 0);
}

static void seat_lives(Scene *scene, const GPtrArray *lives) {
    GHashTable *table = pool_table(scene->pool);
    EACH (const Fd__Event, event, scene->history->rank_table.events)
        if (event->member->peer->rank >= 0)
            g_hash_table_insert(table, GINT_TO_POINTER(event->member->peer->rank), event->member->peer);

    g_autoptr(GPtrArray) by_logical_id = g_ptr_array_new(), nameless = g_ptr_array_new();
    int devices_a_server = 0;
    EACH (Life, life, lives) {
        int physical = life->device >= 0 || !life->memberships ? life->device : device_in_rank_table(table, life);
        if (physical >= 0)
            seat(scene, life, scene_device(scene, scene_server(scene, life->process->node), physical));
        else
            g_ptr_array_add(life->logical_device >= 0 ? by_logical_id : nameless, life);
        devices_a_server = MAX(devices_a_server, MIN(MAX(physical, life->logical_device), 63) + 1);
    }
    EACH (Life, life, by_logical_id) {
        Server *server = scene_server(scene, life->process->node);
        Device *device = device_by_logical_id(scene, server, life->logical_device);
        seat(scene, life, device ? device : scene_device(scene, server, life->logical_device));
    }
    // Servers have a power of two of devices, and the one that never said who it was may be the last.
    devices_a_server = devices_a_server > 1 ? 1 << g_bit_storage((gulong)devices_a_server - 1) : devices_a_server;
    EACH (Life, life, nameless)
        if (has_spoken(life))
            seat_nameless(scene, life, devices_a_server);
    seat_silent(scene, nameless, devices_a_server);
    seat_early_failure(scene, nameless, devices_a_server);
    if (!scene->rank_count)
        seat_watched(scene, nameless);
}

static void learn_addresses(Scene *scene, Device *device, const Fd__Event *event) {
    const Fd__Identity *identity = event->identity;
    Server *server = device->server;
    device = event->device >= 0 ? scene_device(scene, server, event->device) : device;
    server->super_pod = *identity->super_pod ? identity->super_pod : server->super_pod;
    if (*identity->address)
        claim(scene->addresses, identity->address, device, scene);
    if (!*identity->vnic_address)
        return;
    g_hash_table_insert(server->vnics, identity->vnic_address, device);
    claim(scene->addresses, identity->vnic_address, device, scene);
    if (*server->super_pod)
        claim(scene->addresses, pool_printf(scene->pool, "%s %s", server->super_pod, identity->vnic_address), device,
              scene);
}

// A generated id starts with its root's server. The guess is interned like the ids that events carry.
static void guess_server_id(Scene *scene, Server *server, const char *generated_id, int size) {
    size_t len = strcspn(generated_id, "%_");
    if (size < 0 || size > SMALLEST_SERVER || !len)
        return;
    g_autofree char *root = g_strndup(generated_id, len);
    claim(scene->servers_by_id, pool_string(scene->history->pool, root), server, scene);
}

static void learn_server_ids(Scene *scene) {
    EACH_IN_ARRAY (Rank, rank, scene->ranks)
        if (*rank->life->server)
            claim(scene->servers_by_id, rank->life->server, rank->device->server, scene);
    if (g_hash_table_size(scene->servers_by_id))
        return;
    EACH_IN_ARRAY (Rank, rank, scene->ranks)
        EACH_IN_ARRAY (Membership, membership, rank->life->memberships)
            guess_server_id(scene, rank->device->server, membership->generated_id, membership->size);
    EACH (Server, server, scene->servers)
        EACH (const Fd__Event, event, server->node->ledger.events)
            if (event->fact_case == FD__EVENT__FACT_IDENTITY)
                guess_server_id(scene, server, event->identity->generated_id, event->identity->size);
}

static void learn_node_addresses(Scene *scene, Server *server) {
    EACH (const Fd__Event, event, server->node->ledger.events) {
        bool is_address = event->fact_case == FD__EVENT__FACT_SETTING && g_str_equal(event->setting->name, "device_ip");
        if (is_address && event->device >= 0 && *event->setting->value &&
            !g_hash_table_contains(scene->addresses, event->setting->value))
            g_hash_table_insert(scene->addresses, event->setting->value, scene_device(scene, server, event->device));
        if (event->fact_case == FD__EVENT__FACT_IDENTITY && event->device >= 0)
            learn_addresses(scene, scene_device(scene, server, event->device), event);
    }
}

void scene_place_ranks(Scene *scene, const GPtrArray *lives, const GPtrArray *nodes) {
    EACH (Node, node, nodes)
        scene_server(scene, node);
    seat_lives(scene, lives);
    learn_server_ids(scene);
    EACH_IN_ARRAY (Rank, rank, scene->ranks)
        EACH (const Fd__Event, event, rank->life->addresses)
            if (event->fact_case == FD__EVENT__FACT_IDENTITY)
                learn_addresses(scene, rank->device, event);
    EACH (Server, server, scene->servers)
        learn_node_addresses(scene, server);
}
