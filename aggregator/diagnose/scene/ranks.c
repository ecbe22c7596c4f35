// Gives each device the rank and the pid of its process.
#include "aggregator/diagnose/scene/scene.h"
#include "common/each.h"

unsigned scene_world_size(const Scene *scene) {
    int size = scene->world ? scene->world->size : 0;
    const Life *first = scene->ranks->len ? g_array_index(scene->ranks, Rank, 0).life : NULL;
    if (first && life_launcher_rank(first) >= 0)
        size = MAX(size, life_variable(first, "WORLD_SIZE"));
    return (unsigned)MAX(size, 0);
}

// A communicator numbers the job's ranks only if none of them is left out of it.
static int rank_in_world(const Scene *scene, const Life *life) {
    const Comm *world = scene->world;
    if (!world || world->ambiguous || world->size < (int)scene->rank_count)
        return -1;
    EACH_IN_ARRAY (const Membership, membership, life->memberships)
        if (membership->size == world->size)
            return membership->rank;
    return -1;
}

void scene_number_ranks(Scene *scene) {
    EACH_IN_ARRAY (const Rank, rank, scene->ranks) {
        const Life *life = rank->life;
        Place *place = &rank->device->place;
        if (life != rank->device->life)
            continue;
        place->rank = life_launcher_rank(life) >= 0 ? life_launcher_rank(life) : rank_in_world(scene, life);
        place->pid = life->start && life->start->start->host_pid >= 0 ? life->start->start->host_pid : life->pid;
        rank->device->server->has_launcher |= life_launcher_rank(life) >= 0;
    }
}
