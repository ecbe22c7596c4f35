#include "agent/collect/ranks/discovery.h"

#include "agent/collect/process/environment.h"
#include "agent/collect/process/pipelines.h"
#include "agent/collect/ranks/launches.h"
#include "agent/collect/ranks/lost_rank.h"
#include "agent/collect/ranks/ranks.h"
#include "agent/uplink/gap.h"
#include "common/each.h"
#include "common/handle.h"

enum {
    EXIT_CHECK_MS = 100,
    // Workers start together and may be gone at once, so all are read before any is made a rank, which takes longer.
    WORKER_DELAY_MS = 40,
    // A worker that is a shell gets this long to set its variables and call exec. A later FD_JOB_ID is too late.
    WRAPPER_US = 500 * 1000,
};

struct Discovery {
    DiscoveryContext context;
    Processes *processes;
    LogOwners *owners;
    RootSearch *root_search;
    Launches *launches;
    Ranks *ranks;
    GQueue workers;    // HostProcess; started by a launcher, and not ranks yet
    uv_timer_t *timer; // for an update ahead of the next poll
    // When the spool last lost events, and the jobs that have been told.
    int64_t spool_lost_us;
    GHashTable *jobs_with_loss;
};

static void update(uv_timer_t *timer);

static TrackedRank *add_rank(const Discovery *discovery, HostProcess *process, RankRecord *record, bool resumed) {
    TrackedRank *rank = ranks_add(discovery->ranks, process, record, resumed);
    if (process->exit_us)
        timer_hasten(discovery->timer, update, EXIT_CHECK_MS);
    return rank;
}

static void sample_load(const Discovery *discovery, const TrackedRank *rank) {
    LogOrigin origin = rank_origin(rank);
    if (!rank_process(rank)->exit_us)
        load_sampler_watch(discovery->context.sampler, rank_process(rank)->host_pid, &origin);
}

// A data loader's worker inherits the variables of its rank. So does the program that a worker's script runs, but that
// one is the rank as much as the script is.
static int world_rank_of(const Discovery *discovery, const HostProcess *process) {
    for (const HostProcess *each = process->parent; each && each->world_rank >= 0; each = each->parent) {
        const TrackedRank *rank = ranks_find(discovery->ranks, each);
        if (process->part_of_parent || (rank && rank_has_logs(rank)))
            return -1;
    }
    return process->stat.forked ? -1 : process->world_rank;
}

static void announce(const Discovery *discovery, TrackedRank *rank) {
    rank_announce(rank, world_rank_of(discovery, rank_process(rank)));
}

// What a rank starts stays in its launch, even once the next has begun.
static char *launch_of(const Discovery *discovery, HostProcess *process) {
    const TrackedRank *leader = ranks_find(discovery->ranks, process_worker(process) ?: process_main(process));
    if (leader && *rank_record(leader)->launch && !environment_has_job_id(process->environment))
        return g_strdup(rank_record(leader)->launch);
    return launches_join(discovery->launches, process);
}

// A launcher that imports torch_npu has a plog, often before it has workers. It is a part of their job.
static void join_launchers(const Discovery *discovery, const TrackedRank *rank) {
    HostProcess *worker = rank_process(rank);
    if (process_worker(worker) != worker)
        return;
    for (const HostProcess *each = worker->parent; each && each->uid == worker->uid; each = each->parent) {
        TrackedRank *launcher = ranks_find(discovery->ranks, each);
        if (!launcher || *rank_record(launcher)->job || (each != worker->parent && !process_runs_launcher(each)))
            continue;
        rank_join_job(launcher, rank);
        announce(discovery, launcher);
    }
}

// `jobs` is the set of those that have the gap already.
static void report_once_per_job(const Discovery *discovery, const TrackedRank *rank, const char *reason,
                                GHashTable *jobs) {
    LogOrigin origin = rank_origin(rank);
    if (g_hash_table_add(jobs, g_strdup(origin.job)))
        gap_report(spool_sink(discovery->context.spool), &origin, reason);
}

// False if its time zone cannot be read just now.
static bool make_rank(const Discovery *discovery, HostProcess *process) {
    if (ranks_contain(discovery->ranks, process))
        return true;
    unsigned misses = deadline_misses();
    g_autofree char *launch = launch_of(discovery, process);
    g_autoptr(RankRecord) record = rank_record_new(process, discovery->context.node, launch);
    if (deadline_misses() != misses)
        return false;
    // The rendezvous in a launcher's own environment need not be its workers', and its RANK counts pods.
    if (*launch && process_runs_launcher(process))
        *record->job = '\0';
    TrackedRank *added = add_rank(discovery, process, g_steal_pointer(&record), false);
    announce(discovery, added);
    if (process->start_us < discovery->spool_lost_us)
        report_once_per_job(discovery, added, SPOOL_DAMAGE_REASON, discovery->jobs_with_loss);
    // A launcher may be found before its workers, or after them.
    g_autoptr(GPtrArray) ranks = ranks_list(discovery->ranks);
    EACH (const TrackedRank, rank, ranks)
        if (rank == added || process_descends_from(rank_process(rank), process))
            join_launchers(discovery, rank);
    sample_load(discovery, added);
    return true;
}

static bool make_rank_with_consoles(const Discovery *discovery, HostProcess *process) {
    bool made = make_rank(discovery, process);
    ranks_attach_consoles(discovery->ranks, process);
    return made;
}

static bool may_be_wrapper(const HostProcess *process) {
    static const char *const shells[] = {"sh", "bash", "dash", "zsh", "busybox", NULL};
    return !process->exit_us && ABS(g_get_real_time() - process->start_us) < WRAPPER_US &&
           g_strv_contains(shells, process_program_name(process));
}

static void update(uv_timer_t *timer) {
    Discovery *discovery = timer->data;
    // A worker is a rank without a log file: it may die before it logs, or print its CANN log.
    for (unsigned left = discovery->workers.length; left > 0; left--) {
        HostProcess *process = g_queue_pop_head(&discovery->workers);
        if (may_be_wrapper(process) || !log_owners_pass_filter(discovery->owners, process) ||
            !make_rank_with_consoles(discovery, process))
            g_queue_push_tail(&discovery->workers, process);
    }
    root_search_poll(discovery->root_search);
    if (ranks_update(discovery->ranks))
        timer_hasten(timer, update, EXIT_CHECK_MS);
}

// Called while a file is being read, so the fork's consoles have to wait.
static TrackedRank *find_fork(const HostProcess *owner, int pid, void *user) {
    Discovery *discovery = user;
    if (!log_owners_find_fork(discovery->owners, owner, pid))
        processes_catch_up(discovery->processes);
    HostProcess *fork = log_owners_find_fork(discovery->owners, owner, pid);
    return fork && make_rank(discovery, fork) ? ranks_find(discovery->ranks, fork) : NULL;
}

static void on_root_not_found(HostProcess *process, void *user) {
    const Discovery *discovery = user;
    bool made = log_owners_pass_filter(discovery->owners, process) && make_rank_with_consoles(discovery, process);
    const TrackedRank *rank = made ? ranks_find(discovery->ranks, process) : NULL;
    // Without the run log, a healthy process writes nothing.
    if (rank && environment_number(process->environment, "ASCEND_GLOBAL_EVENT_ENABLE") != 0)
        rank_report_no_logs(rank);
}

static void on_file(const OwnedFile *owned, void *user) {
    const Discovery *discovery = user;
    make_rank_with_consoles(discovery, owned->process);
    ranks_take_file(discovery->ranks, owned);
}

static void on_unowned(const char *path, void *user) {
    gap_report_rate_limited(spool_sink(((Discovery *)user)->context.spool),
                            &(LogOrigin){.file = path, .pid = -1, .device = -1},
                            "is not read, because the agent did not see the process that wrote it");
}

static void on_missed(const char *reason, void *user) {
    gap_report(spool_sink(((Discovery *)user)->context.spool), &(LogOrigin)LOG_ORIGIN_INIT, reason);
}

static void on_appeared(HostProcess *process, void *user) {
    Discovery *discovery = user;
    log_owners_add(discovery->owners, process);
    root_search_add(discovery->root_search, process);
    if (process_worker(process) != process)
        return;
    process_read_container_and_cwd(process);
    pipelines_find_consoles(discovery->processes, process);
    g_queue_push_tail(&discovery->workers, process);
    timer_hasten(discovery->timer, update, WORKER_DELAY_MS);
}

static void on_changed(HostProcess *process, void *user) {
    const Discovery *discovery = user;
    log_owners_update(discovery->owners, process);
    ranks_note_change(discovery->ranks, process);
}

static void on_exited(HostProcess *process, void *user) {
    Discovery *discovery = user;
    ranks_note_exit(discovery->ranks, process);
    if (ranks_contain(discovery->ranks, process))
        timer_hasten(discovery->timer, update, EXIT_CHECK_MS);
    else if (g_queue_find(&discovery->workers, process))
        timer_hasten(discovery->timer, update, WORKER_DELAY_MS);
}

static void on_forgotten(HostProcess *process, void *user) {
    Discovery *discovery = user;
    g_queue_remove(&discovery->workers, process);
    root_search_remove(discovery->root_search, process);
    log_owners_remove(discovery->owners, process);
}

// What was known of a running rank may no longer show in /proc.
static void restore(const Discovery *discovery, HostProcess *process, const HostProcess *saved,
                    const RankRecord *record) {
    if (process->environment_is_guessed && *saved->environment)
        process_set_environment(process, saved->environment);
    if (*record->shown_paths[PATH_PLOG]) {
        g_free(process->paths[PATH_PLOG]);
        process->paths[PATH_PLOG] = g_strdup(record->shown_paths[PATH_PLOG]);
    }
    log_owners_update(discovery->owners, process);
    launches_rejoin(discovery->launches, process, record->launch);
}

// /proc does not show whose fork a process is, once either has ended.
static void restore_forks(const Discovery *discovery) {
    g_autoptr(GPtrArray) ranks = ranks_list(discovery->ranks);
    EACH (const TrackedRank, fork, ranks) {
        EACH (const TrackedRank, owner, ranks) {
            if (!g_str_equal(rank_record(fork)->file_owner, rank_record(owner)->id) ||
                process_is_fork_of(rank_process(fork), rank_process(owner)))
                continue;
            process_set_fork_parent(rank_process(fork), rank_process(owner));
            log_owners_update(discovery->owners, rank_process(fork));
        }
    }
}

static void resume_rank(const Discovery *discovery, const char *key, GHashTable *jobs) {
    g_autoptr(HostProcess) saved = NULL;
    RankRecord *record = rank_record_load(discovery->context.spool, key, &saved);
    if (!record) {
        spool_set_bookmark(discovery->context.spool, key, NULL);
        return;
    }
    HostProcess *process = processes_find(discovery->processes, saved->host_pid);
    if (!process || !process->rootfs || process->stat.start_ticks != saved->stat.start_ticks) {
        // The time is unknown. The latest possible one does not make this rank look like the first to die.
        saved->exit_us = g_get_real_time();
        process = saved;
    } else {
        restore(discovery, process, saved, record);
    }
    const TrackedRank *rank = add_rank(discovery, process, record, true);
    ranks_attach_consoles(discovery->ranks, process);
    if (process == saved && !record->exit_reported)
        report_once_per_job(discovery, rank, "ranks ended while the agent was down; when and how is unknown", jobs);
    sample_load(discovery, rank);
}

static void resume_ranks(const Discovery *discovery) {
    g_auto(GStrv) keys = rank_record_keys(discovery->context.spool);
    g_autoptr(GHashTable) jobs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (char **key = keys; *key; key++)
        resume_rank(discovery, *key, jobs);
    restore_forks(discovery);
    rank_sweep_bookmarks(discovery->context.spool);
}

Discovery *discovery_new(uv_loop_t *loop, const DiscoveryContext *context) {
    Discovery *discovery = g_new0(Discovery, 1);
    discovery->context = *context;
    discovery->timer = timer_new(loop, discovery);
    discovery->jobs_with_loss = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    discovery->owners = log_owners_new(loop, context->plog_dirs, &(LogOwnerHooks){on_file, on_unowned, discovery});
    discovery->root_search = root_search_new(discovery->owners, context->plog_dirs, on_root_not_found, discovery);
    discovery->processes =
        processes_new(loop, &(ProcessHooks){on_appeared, on_exited, on_forgotten, on_changed, on_missed, discovery});
    discovery->launches = launches_new(discovery->processes, context->node);
    RankContext rank = {context->tails, context->spool, context->host_log_dir, find_fork, discovery};
    discovery->ranks = ranks_new(
        &(RanksContext){rank, context->node, discovery->processes, discovery->owners, discovery->root_search});
    processes_scan(discovery->processes);
    resume_ranks(discovery);
    log_owners_poll(discovery->owners);
    return discovery;
}

void discovery_free(Discovery *discovery) {
    handle_close(discovery->timer);
    g_queue_clear(&discovery->workers);
    ranks_free(discovery->ranks);
    root_search_free(discovery->root_search);
    launches_free(discovery->launches);
    log_owners_free(discovery->owners);
    processes_free(discovery->processes);
    g_hash_table_unref(discovery->jobs_with_loss);
    g_free(discovery);
}

static void read_again(const Discovery *discovery, TrackedRank *rank) {
    if (!rank_record(rank)->exit_reported)
        announce(discovery, rank);
    ranks_read_again(discovery->ranks, rank_process(rank));
}

// The aggregator may never have heard of these ranks, and would then know no job that the loss concerns.
static void follow_spool_loss(Discovery *discovery) {
    SpoolLoss loss = spool_take_loss(discovery->context.spool);
    if (!loss.time_us)
        return;
    discovery->spool_lost_us = loss.time_us;
    g_hash_table_remove_all(discovery->jobs_with_loss);
    g_autoptr(GPtrArray) ranks = ranks_list(discovery->ranks);
    EACH (TrackedRank, rank, ranks) {
        if (loss.has_bookmarks)
            read_again(discovery, rank);
        report_once_per_job(discovery, rank, SPOOL_DAMAGE_REASON, discovery->jobs_with_loss);
    }
}

void discovery_restate(Discovery *discovery) {
    g_autoptr(GPtrArray) ranks = ranks_list(discovery->ranks);
    EACH (TrackedRank, rank, ranks)
        if (!spool_can_repeat(discovery->context.spool, rank_record(rank)->id))
            read_again(discovery, rank);
}

void discovery_account_for(Discovery *discovery, char *const *ids, size_t count) {
    g_autoptr(GHashTable) followed = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) ranks = ranks_list(discovery->ranks);
    EACH (const TrackedRank, rank, ranks)
        g_hash_table_add(followed, rank_record(rank)->id);
    for (size_t i = 0; i < count; i++) {
        if (g_hash_table_contains(followed, ids[i]))
            continue;
        HostProcess *process = lost_rank_find(discovery->processes, ids[i]);
        if (!process)
            lost_rank_presume_exit(ids[i], spool_sink(discovery->context.spool));
        else if (process->rootfs)
            make_rank_with_consoles(discovery, process);
    }
}

// A crash would now repeat events. That is reported beforehand, since nothing on disk would show it afterwards.
static void report_spool_failure(const Discovery *discovery) {
    g_autoptr(GPtrArray) ranks = ranks_list(discovery->ranks);
    EACH (const TrackedRank, rank, ranks) {
        LogOrigin origin = rank_origin(rank);
        gap_report_rate_limited(spool_sink(discovery->context.spool), &origin, SPOOL_FAILURE_REASON);
    }
}

void discovery_poll(Discovery *discovery) {
    follow_spool_loss(discovery);
    if (spool_is_failing(discovery->context.spool))
        report_spool_failure(discovery);
    processes_poll(discovery->processes);
    update(discovery->timer);
    log_owners_poll(discovery->owners);
    ranks_poll(discovery->ranks);
    launches_poll(discovery->launches);
}

GPtrArray *discovery_ranks(const Discovery *discovery) {
    return ranks_list(discovery->ranks);
}

const Processes *discovery_processes(const Discovery *discovery) {
    return discovery->processes;
}
