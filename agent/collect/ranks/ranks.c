#include "agent/collect/process/ancestry.h"
#include "agent/collect/process/environment.h"
#include "agent/collect/process/pipelines.h"
#include "agent/collect/ranks/ranks_internal.h"
#include "agent/uplink/gap.h"
#include "common/each.h"
#include "common/handle.h"
#include "common/source.h"

enum {
    REAP_INTERVAL_MS = 100,
    // The program at the other end of a pipe may become known after the rank.
    PIPE_TRIES = 6,
    POLLS_PER_SIDE_SEARCH = 8,
    // Workers start together and may be gone at once, so all are read before any is adopted, which takes longer.
    ADOPTION_DELAY_MS = 40,
    // A worker that is a shell gets this long to set its variables and call exec.
    WRAPPER_US = 500 * 1000,
};

static void followed_free(void *data) {
    Followed *followed = data;
    g_clear_pointer(&followed->rank, rank_free);
    g_free(followed);
}

static void report_stall(const Ranks *ranks, LogOrigin origin, const char *source, const char *path) {
    g_autofree char *shown = g_utf8_make_valid(path ?: "a console", -1);
    origin.source = source;
    origin.file = shown;
    gap_report_sparingly(spool_sink(ranks->context.spool), &origin, STALL_REASON);
}

// A process that has not become a rank may have been kept from it by the stall.
void ranks_report_stalled_root(const Ranks *ranks, const Process *process) {
    const Followed *followed = g_hash_table_lookup(ranks->followed, process);
    g_autofree char *job = followed ? NULL : environment_job(process->environment, ranks->context.node);
    Place place = PLACE_PLOG;
    log_roots_stall(ranks->roots, process, &place);
    if (followed && followed->rank)
        report_stall(ranks, rank_origin(followed->rank), SOURCE_PLOG, process->paths[place]);
    else if (job && *job)
        report_stall(ranks, (LogOrigin){.job = job, .pid = -1, .device = -1}, SOURCE_PLOG, process->paths[place]);
}

void ranks_attach_consoles(Ranks *ranks, Process *process, Followed *followed) {
    unsigned misses = deadline_misses();
    LogOrigin origin = rank_shared_origin(followed->rank);
    consoles_attach(ranks->consoles, process, &origin);
    followed->attached = true;
    stall_note(&followed->attaching, misses);
    if (stall_is_lasting(&followed->attaching))
        report_stall(ranks, origin, SOURCE_CONSOLE, process->paths[PLACE_STDOUT] ?: process->paths[PLACE_STDERR]);
}

static void find_piped_consoles(Ranks *ranks, Process *process, Followed *followed) {
    followed->pipe_tries -= followed->pipe_tries > 0;
    if (!pipelines_find_consoles(ranks->processes, process))
        return;
    ranks_attach_consoles(ranks, process, followed);
    rank_save(followed->rank);
}

static void search_beside(void *key, void *value, void *user) {
    Process *process = key;
    Followed *followed = value;
    Ranks *ranks = user;
    if (!followed->rank)
        return;
    find_piped_consoles(ranks, process, followed);
    unsigned misses = deadline_misses();
    LogOrigin origin = rank_shared_origin(followed->rank);
    g_autofree char *stuck = side_logs_search(ranks->side_logs, process, &origin);
    stall_note(&followed->searching, misses);
    if (stall_is_lasting(&followed->searching))
        report_stall(ranks, origin, SOURCE_AMCT, stuck);
}

static void search_side_logs(Ranks *ranks) {
    g_hash_table_foreach(ranks->followed, search_beside, ranks);
    side_logs_end_round(ranks->side_logs);
}

static void adopt_workers(Ranks *ranks);
static void reap(uv_timer_t *timer);

// Takes up the device logs that were skipped, and then misses the files that were not found again.
static void review_files(const Ranks *ranks, const Process *process, Followed *followed) {
    if (log_roots_are_listing(ranks->roots, process))
        return;
    if (!followed->plog_read && (followed->skipped_files || rank_has_logs(followed->rank)))
        followed->plog_read = rank_is_drained(followed->rank);
    if (followed->skipped_files && followed->plog_read) {
        followed->skipped_files = false;
        log_roots_review(ranks->roots, process);
    } else if (followed->resumed && !followed->skipped_files) {
        followed->resumed = false;
        rank_report_missing(followed->rank);
    }
}

static void tend_rank(Ranks *ranks, Process *process, Followed *followed) {
    review_files(ranks, process, followed);
    if (followed->pipe_tries > 0)
        find_piped_consoles(ranks, process, followed);
    if (!followed->attached || followed->attaching.since_us)
        ranks_attach_consoles(ranks, process, followed);
    if (process->stat.forked && rank_has_named_device(followed->rank))
        consoles_share(ranks->consoles, process);
    if (!process->exit_us)
        rank_prune(followed->rank);
    else if (!ranks_wind_up(ranks, process, followed))
        timer_hasten(ranks->reaper, reap, REAP_INTERVAL_MS);
}

static void tend(Ranks *ranks, Process *process, Followed *followed) {
    if (followed->rank)
        tend_rank(ranks, process, followed);
    // While the process table or a fork keeps it joined, its files may be reported again.
    if (followed->rank || log_roots_count_joins(ranks->roots, process) > 1)
        return;
    g_hash_table_remove(ranks->followed, process);
    log_roots_leave(ranks->roots, process);
}

static void reap(uv_timer_t *timer) {
    Ranks *ranks = timer->data;
    adopt_workers(ranks);
    if (ranks->exit_is_new)
        search_side_logs(ranks);
    ranks->exit_is_new = false;
    root_search_poll(ranks->root_search);
    // Reading a rank's last lines may add its forks.
    g_autoptr(GList) processes = g_hash_table_get_keys(ranks->followed);
    for (const GList *each = processes; each; each = each->next)
        tend(ranks, each->data, g_hash_table_lookup(ranks->followed, each->data));
}

static void note_exit(Ranks *ranks, Followed *followed) {
    ranks->exit_is_new = true;
    followed->exit_seen_us = g_get_monotonic_time();
    timer_hasten(ranks->reaper, reap, REAP_INTERVAL_MS);
}

Followed *ranks_follow(Ranks *ranks, Process *process, RankRecord *record) {
    Followed *followed = g_new0(Followed, 1);
    followed->pipe_tries = PIPE_TRIES;
    pipelines_find_consoles(ranks->processes, process);
    followed->rank = rank_new(process, record, &ranks->rank_context);
    g_hash_table_insert(ranks->followed, process, followed);
    log_roots_join(ranks->roots, process);
    process_read_surroundings(process);
    processes_pin(ranks->processes, process);
    if (process->exit_us)
        note_exit(ranks, followed);
    return followed;
}

void ranks_sample(const Ranks *ranks, const Process *process, const Rank *rank) {
    LogOrigin origin = rank_origin(rank);
    if (!process->exit_us)
        load_sampler_watch(ranks->context.sampler, process->host_pid, &origin);
}

// A data loader's worker inherits the variables of its rank. So does the program that a worker's script runs, but that
// one is the rank as much as the script is.
static int world_rank_of(const Ranks *ranks, const Process *process) {
    for (const Process *each = process->parent; each && each->world_rank >= 0; each = each->parent) {
        const Followed *followed = g_hash_table_lookup(ranks->followed, each);
        if (process->part_of_parent || (followed && followed->rank && rank_has_logs(followed->rank)))
            return -1;
    }
    return process->stat.forked ? -1 : process->world_rank;
}

static void announce(const Ranks *ranks, const Process *process, Rank *rank) {
    g_auto(JobNames) names = job_names_of(process, ranks->context.host_log_dir);
    rank_announce(rank, world_rank_of(ranks, process), &names);
}

// What a rank starts stays in its launch, even once the next has begun.
static char *launch_of(const Ranks *ranks, Process *process) {
    const Followed *head = g_hash_table_lookup(ranks->followed, lineage_worker(process) ?: lineage_program(process));
    if (head && head->rank && *rank_record(head->rank)->launch && !environment_has_job_id(process->environment))
        return g_strdup(rank_record(head->rank)->launch);
    return launches_join(ranks->launches, process);
}

// A launcher that imports torch_npu has a plog, often before it has workers. It is a part of their job.
static void join_launchers(const Ranks *ranks, Process *worker, const Rank *rank) {
    if (!rank || lineage_worker(worker) != worker)
        return;
    for (const Process *each = worker->parent; each && each->uid == worker->uid; each = each->parent) {
        const Followed *launcher = g_hash_table_lookup(ranks->followed, each);
        if (!launcher || !launcher->rank || *rank_record(launcher->rank)->job ||
            (each != worker->parent && !lineage_runs_launcher(each)))
            continue;
        rank_join_job(launcher->rank, rank);
        announce(ranks, each, launcher->rank);
    }
}

// Either may be found first.
static void join_launchers_and_workers(const Ranks *ranks, const Process *adopted) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, ranks->followed);
    for (void *process, *followed; g_hash_table_iter_next(&each, &process, &followed);)
        if (process == adopted || lineage_descends_from(process, adopted))
            join_launchers(ranks, process, ((const Followed *)followed)->rank);
}

// NULL if its time zone cannot be read just now.
static Followed *adopt(Ranks *ranks, Process *process) {
    Followed *followed = g_hash_table_lookup(ranks->followed, process);
    if (followed)
        return followed;
    unsigned misses = deadline_misses();
    g_autofree char *launch = launch_of(ranks, process);
    g_autoptr(RankRecord) record = rank_record_new(process, ranks->context.node, launch);
    if (deadline_misses() != misses)
        return NULL;
    // The rendezvous in a launcher's own environment need not be its workers', and its RANK counts pods.
    if (*launch && lineage_runs_launcher(process))
        *record->job = '\0';
    followed = ranks_follow(ranks, process, g_steal_pointer(&record));
    announce(ranks, process, followed->rank);
    join_launchers_and_workers(ranks, process);
    ranks_sample(ranks, process, followed->rank);
    return followed;
}

static Followed *adopt_with_consoles(Ranks *ranks, Process *process) {
    Followed *followed = adopt(ranks, process);
    if (followed && followed->rank && !followed->attached)
        ranks_attach_consoles(ranks, process, followed);
    return followed;
}

// Called while a file is being read, so the fork's consoles have to wait.
static Rank *find_fork(const Process *owner, int pid, void *user) {
    Ranks *ranks = user;
    if (!log_roots_find_fork(ranks->roots, owner, pid))
        processes_catch_up(ranks->processes);
    Process *fork = log_roots_find_fork(ranks->roots, owner, pid);
    const Followed *followed = fork ? adopt(ranks, fork) : NULL;
    return followed ? followed->rank : NULL;
}

static void on_not_found(Process *process, void *user) {
    Ranks *ranks = user;
    const Followed *followed = log_roots_take(ranks->roots, process) ? adopt_with_consoles(ranks, process) : NULL;
    // Without the run log, a healthy process writes nothing.
    if (followed && followed->rank && environment_number(process->environment, "ASCEND_GLOBAL_EVENT_ENABLE") != 0)
        rank_report_no_logs(followed->rank);
}

static bool may_be_wrapper(const Process *process) {
    static const char *const shells[] = {"sh", "bash", "dash", "zsh", "busybox", NULL};
    return !process->exit_us && ABS(g_get_real_time() - process->start_us) < WRAPPER_US &&
           g_strv_contains(shells, process_program_name(process));
}

// A worker may die before it logs, or print its CANN log. Returns false if it must be tried again.
static bool adopt_worker(Ranks *ranks, Process *process) {
    return !may_be_wrapper(process) && log_roots_take(ranks->roots, process) && adopt_with_consoles(ranks, process);
}

static void adopt_workers(Ranks *ranks) {
    for (unsigned left = ranks->workers.length; left > 0; left--) {
        Process *process = g_queue_pop_head(&ranks->workers);
        if (!adopt_worker(ranks, process))
            g_queue_push_tail(&ranks->workers, process);
    }
}

static void on_file(const OwnedFile *owned, void *user) {
    Ranks *ranks = user;
    Followed *followed = adopt_with_consoles(ranks, owned->process);
    if (!followed || !followed->rank)
        return;
    Followed *worker = g_hash_table_lookup(ranks->followed, lineage_worker(owned->process));
    if (worker)
        worker->child_has_logs = true;
    // It takes the plog to tell which fork a device log is about.
    if (!followed->plog_read && g_str_equal(owned->file->source, SOURCE_DEVICE_PLOG) &&
        log_roots_has_forked(ranks->roots, owned->process))
        followed->skipped_files = true;
    else
        rank_take_file(followed->rank, owned);
}

static void on_unclaimed(const char *path, void *user) {
    g_autofree char *shown = g_utf8_make_valid(path, -1);
    gap_report_sparingly(spool_sink(((Ranks *)user)->context.spool),
                         &(LogOrigin){.file = shown, .pid = -1, .device = -1},
                         "is not read, because the agent did not see the process that wrote it");
}

static void on_missed(const char *reason, void *user) {
    gap_report(spool_sink(((Ranks *)user)->context.spool), &(LogOrigin)LOG_ORIGIN_INIT, reason);
}

static void on_appeared(Process *process, void *user) {
    Ranks *ranks = user;
    log_roots_join(ranks->roots, process);
    root_search_add(ranks->root_search, process);
    if (lineage_worker(process) != process)
        return;
    process_read_surroundings(process);
    pipelines_find_consoles(ranks->processes, process);
    g_queue_push_tail(&ranks->workers, process);
    timer_hasten(ranks->reaper, reap, ADOPTION_DELAY_MS);
}

static void on_changed(Process *process, void *user) {
    Ranks *ranks = user;
    Followed *followed = g_hash_table_lookup(ranks->followed, process);
    log_roots_update(ranks->roots, process);
    if (!followed || !followed->rank)
        return;
    rank_update(followed->rank);
    followed->pipe_tries = PIPE_TRIES;
}

static void on_exited(Process *process, void *user) {
    Ranks *ranks = user;
    Followed *followed = g_hash_table_lookup(ranks->followed, process);
    if (followed)
        note_exit(ranks, followed);
    else if (g_queue_find(&ranks->workers, process))
        timer_hasten(ranks->reaper, reap, ADOPTION_DELAY_MS);
}

static void on_forgotten(Process *process, void *user) {
    Ranks *ranks = user;
    g_queue_remove(&ranks->workers, process);
    root_search_remove(ranks->root_search, process);
    log_roots_leave(ranks->roots, process);
}

void ranks_tell_job(const Ranks *ranks, const Rank *rank, const char *reason, GHashTable *told) {
    LogOrigin origin = rank_origin(rank);
    if (g_hash_table_add(told, g_strdup(origin.job)))
        gap_report(spool_sink(ranks->context.spool), &origin, reason);
}

Ranks *ranks_new(uv_loop_t *loop, const RanksContext *context) {
    Ranks *ranks = g_new0(Ranks, 1);
    ranks->context = *context;
    ranks->followed = g_hash_table_new_full(NULL, NULL, NULL, followed_free);
    ranks->reaper = timer_new(loop, ranks);
    ranks->roots = log_roots_new(loop, context->plog_dirs, &(RootHooks){on_file, on_unclaimed, ranks});
    ranks->root_search = root_search_new(ranks->roots, context->plog_dirs, on_not_found, ranks);
    ranks->rank_context = (RankContext){context->tails, context->spool, find_fork, ranks};
    ranks->processes =
        processes_new(loop, &(ProcessHooks){on_appeared, on_exited, on_forgotten, on_changed, on_missed, ranks});
    processes_scan(ranks->processes);
    ranks->launches = launches_new(ranks->processes, context->node);
    ranks->consoles = consoles_new(context->tails, context->spool, ranks->processes, context->host_log_dir);
    ranks->side_logs = side_logs_new(ranks->consoles);
    ranks_resume(ranks);
    rank_sweep_bookmarks(context->spool);
    log_roots_poll(ranks->roots);
    return ranks;
}

void ranks_free(Ranks *ranks) {
    handle_close(ranks->reaper);
    g_queue_clear(&ranks->workers);
    side_logs_free(ranks->side_logs);
    consoles_free(ranks->consoles);
    g_hash_table_unref(ranks->followed);
    root_search_free(ranks->root_search);
    launches_free(ranks->launches);
    log_roots_free(ranks->roots);
    processes_free(ranks->processes);
    g_free(ranks);
}

// The aggregator may never have heard of these ranks, and would then know no job that the loss concerns.
static void announce_after_loss(const Ranks *ranks) {
    g_autoptr(GHashTable) told = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GHashTableIter each;
    g_hash_table_iter_init(&each, ranks->followed);
    for (void *process, *value; g_hash_table_iter_next(&each, &process, &value);) {
        const Followed *followed = value;
        if (!followed->rank)
            continue;
        if (!((const Process *)process)->exit_us)
            announce(ranks, process, followed->rank);
        ranks_tell_job(ranks, followed->rank, SPOOL_DAMAGE_REASON, told);
    }
}

// Ahead of any crash, after which nothing would be left to say it.
static void warn_of_repeats(void *process G_GNUC_UNUSED, void *value, void *spool) {
    const Followed *followed = value;
    if (!followed->rank)
        return;
    LogOrigin origin = rank_origin(followed->rank);
    gap_report_sparingly(spool_sink(spool), &origin, SPOOL_FAILURE_REASON);
}

static gboolean is_attaching(void *process G_GNUC_UNUSED, void *value, void *unused G_GNUC_UNUSED) {
    const Followed *followed = value;
    return followed->rank && followed->attaching.since_us;
}

void ranks_poll(Ranks *ranks) {
    if (spool_take_loss(ranks->context.spool))
        announce_after_loss(ranks);
    if (spool_is_failing(ranks->context.spool))
        g_hash_table_foreach(ranks->followed, warn_of_repeats, ranks->context.spool);
    processes_poll(ranks->processes);
    if (ranks->polls++ % POLLS_PER_SIDE_SEARCH == 0)
        search_side_logs(ranks);
    reap(ranks->reaper);
    log_roots_poll(ranks->roots);
    g_autoptr(GPtrArray) stalled = log_roots_list_stalled(ranks->roots);
    EACH (const Process, process, stalled)
        ranks_report_stalled_root(ranks, process);
    if (!ranks->swept && !g_hash_table_find(ranks->followed, is_attaching, NULL)) {
        consoles_sweep(ranks->consoles);
        ranks->swept = true;
    }
    consoles_poll(ranks->consoles);
    launches_poll(ranks->launches);
}
