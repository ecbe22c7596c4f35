#include "agent/collect/ranks/ranks_internal.h"

// What was known of a running rank may no longer show in /proc.
static void restore(const Ranks *ranks, Process *process, const Process *stand_in, const RankRecord *record) {
    if (process->environment_is_guessed && *stand_in->environment)
        process_set_environment(process, stand_in->environment);
    if (*record->shown_paths[PLACE_PLOG]) {
        g_free(process->paths[PLACE_PLOG]);
        process->paths[PLACE_PLOG] = g_strdup(record->shown_paths[PLACE_PLOG]);
    }
    log_roots_update(ranks->roots, process);
    launches_rejoin(ranks->launches, process, record->launch);
}

static gboolean has_id(void *process G_GNUC_UNUSED, void *followed, void *id) {
    return g_str_equal(rank_record(((const Followed *)followed)->rank)->id, id);
}

// Nor does it show whose fork a process is, once either has ended.
static void tie_forks(const Ranks *ranks) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, ranks->followed);
    for (void *process, *followed; g_hash_table_iter_next(&each, &process, &followed);) {
        char *id = rank_record(((Followed *)followed)->rank)->file_owner;
        const Followed *owner = *id ? g_hash_table_find(ranks->followed, has_id, id) : NULL;
        if (!owner || process_is_fork_of(process, rank_process(owner->rank)))
            continue;
        process_set_fork_parent(process, rank_process(owner->rank));
        log_roots_update(ranks->roots, process);
    }
}

static void resume(Ranks *ranks, const char *key, GHashTable *told) {
    g_autoptr(Process) stand_in = NULL;
    RankRecord *record = rank_record_load(ranks->context.spool, key, &stand_in);
    if (!record) {
        spool_set_bookmark(ranks->context.spool, key, NULL);
        return;
    }
    Process *process = processes_find(ranks->processes, stand_in->host_pid);
    if (!process || !process->view || process->stat.start_ticks != stand_in->stat.start_ticks) {
        // The time is unknown. The latest possible one does not make this rank look like the first to die.
        stand_in->exit_us = g_get_real_time();
        process = stand_in;
    } else {
        restore(ranks, process, stand_in, record);
    }
    Followed *followed = ranks_follow(ranks, process, record);
    ranks_attach_consoles(ranks, process, followed);
    followed->resumed = true;
    if (process == stand_in && !record->exit_reported)
        ranks_tell_job(ranks, followed->rank, "ranks ended while the agent was down; when and how is unknown", told);
    ranks_sample(ranks, process, followed->rank);
}

void ranks_resume(Ranks *ranks) {
    g_auto(GStrv) keys = rank_record_keys(ranks->context.spool);
    g_autoptr(GHashTable) told = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (char **key = keys; *key; key++)
        resume(ranks, *key, told);
    tie_forks(ranks);
}
