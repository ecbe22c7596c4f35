// Places each catalogue match on its device, and keeps those that count for the attempt.
#include "aggregator/diagnose/scene/scene.h"
#include "common/each.h"

static void add_hit(Scene *scene, Server *server, const Device *device, const Fd__Event *event, bool from_job) {
    FaultHit hit = {
        .event = event,
        .entry = catalog_find(scene->options->catalog, event->fault->code),
        .place = device ? device->place : server->place,
        .time_us = node_time(server->node, event->time_us),
        .from_job = from_job,
    };
    g_array_append_val(scene->hits, hit);
}

// A console runs on through restarts. Its lines go to the attempt that was running; those without a time, to the last.
static bool is_of_this_attempt(const Scene *scene, int64_t time_us) {
    return time_us ? time_us >= scene->from_us && (!scene->until_us || time_us < scene->until_us) : !scene->until_us;
}

static void read_node(Scene *scene, Server *server, FaultScope *scope) {
    EACH (const Fd__Event, event, server->node->ledger.events) {
        int64_t time_us = node_time(server->node, event->time_us);
        scope->has_console |= event_is_mark(event, FD__MARK__KIND__ACTIVE);
        if (event_is_mark(event, FD__MARK__KIND__ACTIVE) && is_of_this_attempt(scene, time_us)) {
            scope->console_start_us = earliest(scope->console_start_us, time_us);
            scope->console_end_us = MAX(scope->console_end_us, time_us);
        }
        if (event->fact_case != FD__EVENT__FACT_FAULT ||
            (event->fault->during_job && !is_of_this_attempt(scene, time_us)))
            continue;
        const Device *device = scene_locate(scene, server, event, event->fault->logical_device);
        bool names_own_pid = event->pid >= 0 && (g_hash_table_contains(server->pids, GINT_TO_POINTER(event->pid)) ||
                                                 g_hash_table_contains(server->host_pids, GINT_TO_POINTER(event->pid)));
        add_hit(scene, server, device, event, *event->process || names_own_pid);
    }
    scope->host_pids_known |= g_hash_table_size(server->host_pids) > 0;
}

bool scene_uses(const char *node, int device, void *user) {
    const Scene *scene = user;
    const Server *server = node ? g_hash_table_lookup(scene->servers_by_name, node) : NULL;
    // With ranks missing from the logs, any device may have been one of theirs.
    bool all_ranks_known = scene->world && (int)scene->rank_count >= scene->world->size;
    if (!server || device < 0 || !all_ranks_known)
        return server != NULL;
    const Device *known = g_hash_table_lookup(server->devices, GINT_TO_POINTER(device));
    return known && known->life;
}

static bool uses_place(const Place *place, void *scene) {
    return scene_uses(place->node, place->device, scene);
}

void scene_gather_faults(Scene *scene) {
    FaultScope scope = {.start_us = scene->start_us, .end_us = scene->end_us, .uses = uses_place, .user = scene};
    if (scene->running && scene->start_us)
        scope.end_us = MAX(scope.end_us, scene->options->now_us);
    EACH_IN_ARRAY (Rank, rank, scene->ranks) {
        EACH (const Fd__Event, event, rank->life->evidence) {
            if (event->fact_case != FD__EVENT__FACT_FAULT)
                continue;
            Server *server = rank->device->server;
            add_hit(scene, server, event->device >= 0 ? scene_device(scene, server, event->device) : rank->device,
                    event, true);
        }
    }
    EACH (Server, server, scene->servers)
        if (server->node)
            read_node(scene, server, &scope);
    fault_hits_select(scene->hits, &scope);
}

Sighting scene_hit_sighting(Scene *scene, const FaultHit *hit) {
    Server *server = g_hash_table_lookup(scene->servers_by_name, hit->place.node);
    Device *device = hit->place.device >= 0 ? scene_device(scene, server, hit->place.device) : NULL;
    return (Sighting){hit->event, device, server, hit->time_us};
}
