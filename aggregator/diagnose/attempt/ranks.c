// Gives each device the rank and the pid of its process.
#include "aggregator/diagnose/attempt/attempt.h"
#include "common/each.h"

unsigned attempt_world_size(const Attempt *attempt) {
    int size = attempt->world ? attempt->world->size : 0;
    const ProcessRun *first = attempt->ranks->len ? g_array_index(attempt->ranks, Rank, 0).run : NULL;
    if (first && process_run_launcher_rank(first) >= 0)
        size = MAX(size, process_run_variable(first, "WORLD_SIZE"));
    return (unsigned)MAX(size, 0);
}

// A communicator numbers the job's ranks only if none of them is left out of it.
static int rank_in_world(const Attempt *attempt, const ProcessRun *run) {
    const Comm *world = attempt->world;
    if (!world || world->ambiguous || world->size < (int)attempt->rank_count)
        return -1;
    EACH_IN_ARRAY (const Membership, membership, run->memberships)
        if (membership->size == world->size)
            return membership->rank;
    return -1;
}

void attempt_number_ranks(Attempt *attempt) {
    EACH_IN_ARRAY (const Rank, rank, attempt->ranks) {
        const ProcessRun *run = rank->run;
        Place *place = &rank->device->place;
        if (run != rank->device->run)
            continue;
        place->rank =
            process_run_launcher_rank(run) >= 0 ? process_run_launcher_rank(run) : rank_in_world(attempt, run);
        place->pid = run->start && run->start->start->host_pid >= 0 ? run->start->start->host_pid : run->pid;
        rank->device->server->has_launcher |= process_run_launcher_rank(run) >= 0;
    }
}
