#include "agent/collect/ranks/ranks.h"

#include "agent/collect/process/environment.h"
#include "agent/collect/process/pipelines.h"
#include "agent/collect/ranks/side_logs.h"
#include "agent/uplink/gap.h"
#include "common/each.h"
#include "common/source.h"

enum {
    // The program at the other end of a pipe may become known after the rank.
    PIPE_TRIES = 6,
    POLLS_PER_SIDE_SEARCH = 8,
    // An exit waits this long at most for a huge folder to be listed, or for a file that others keep writing.
    EXIT_WAIT_US = 1500 * 1000,
};

typedef struct {
    HostProcess *process; // kept alive by the log owners
    TrackedRank *rank;    // NULL once it is finished
    int64_t exit_seen_us; // monotonic
    Stall searching;      // for side logs
    Stall attaching;      // its consoles
    unsigned pipe_tries;  // left
    bool attached;        // its consoles, at least once
    bool child_has_logs;  // as when it is a script
    bool plog_read;       // as far as it went when the rank was found
    bool skipped_files;   // device logs, until then
    bool resumed;         // and its files are still being looked for
} RankEntry;

struct Ranks {
    RanksContext context;
    EventSink sink;
    Consoles *consoles;
    SideLogs *side_logs;
    GHashTable *entries; // HostProcess -> RankEntry
    unsigned polls;
    bool exit_is_new; // so side logs get a last search
    bool swept;       // the bookmarks of consoles
};

static void entry_free(void *data) {
    RankEntry *entry = data;
    g_clear_pointer(&entry->rank, rank_free);
    g_free(entry);
}

// NULL for a finished rank too.
static RankEntry *find_entry(const Ranks *ranks, const HostProcess *process) {
    RankEntry *entry = g_hash_table_lookup(ranks->entries, process);
    return entry && entry->rank ? entry : NULL;
}

bool ranks_contain(const Ranks *ranks, const HostProcess *process) {
    return g_hash_table_contains(ranks->entries, process);
}

TrackedRank *ranks_find(const Ranks *ranks, const HostProcess *process) {
    const RankEntry *entry = find_entry(ranks, process);
    return entry ? entry->rank : NULL;
}

GPtrArray *ranks_list(const Ranks *ranks) {
    GPtrArray *list = g_ptr_array_new();
    EACH_VALUE (const RankEntry, entry, ranks->entries)
        if (entry->rank)
            g_ptr_array_add(list, entry->rank);
    return list;
}

static void report_stall(const Ranks *ranks, LogOrigin origin, const char *source, const char *path) {
    origin.source = source;
    origin.file = path ?: "a console";
    gap_report_rate_limited(ranks->sink, &origin, STALL_REASON);
}

// A process that has not become a rank may have been kept from it by the stall.
static void report_stalled_root(const Ranks *ranks, const HostProcess *process) {
    const TrackedRank *rank = ranks_find(ranks, process);
    g_autofree char *job =
        ranks_contain(ranks, process) ? NULL : environment_job(process->environment, ranks->context.node);
    const LogRoot *root = log_owners_stalled_root(ranks->context.owners, process);
    const char *path = process->paths[root ? root->kind : PATH_PLOG];
    if (rank)
        report_stall(ranks, rank_origin(rank), SOURCE_PLOG, path);
    else if (job && *job)
        report_stall(ranks, (LogOrigin){.job = job, .pid = -1, .device = -1}, SOURCE_PLOG, path);
}

static void attach_consoles(Ranks *ranks, RankEntry *entry) {
    HostProcess *process = entry->process;
    unsigned misses = deadline_misses();
    LogOrigin origin = rank_shared_origin(entry->rank);
    consoles_attach(ranks->consoles, process, &origin);
    entry->attached = true;
    stall_note(&entry->attaching, misses);
    if (stall_is_lasting(&entry->attaching))
        report_stall(ranks, origin, SOURCE_CONSOLE, process->paths[PATH_STDOUT] ?: process->paths[PATH_STDERR]);
}

void ranks_attach_consoles(Ranks *ranks, const HostProcess *process) {
    RankEntry *entry = find_entry(ranks, process);
    if (entry && !entry->attached)
        attach_consoles(ranks, entry);
}

static void find_piped_consoles(Ranks *ranks, RankEntry *entry) {
    entry->pipe_tries -= entry->pipe_tries > 0;
    if (!pipelines_find_consoles(ranks->context.processes, entry->process))
        return;
    attach_consoles(ranks, entry);
    rank_save(entry->rank);
}

static void search_side_logs(Ranks *ranks) {
    EACH_VALUE (RankEntry, entry, ranks->entries) {
        if (!entry->rank)
            continue;
        find_piped_consoles(ranks, entry);
        unsigned misses = deadline_misses();
        LogOrigin origin = rank_shared_origin(entry->rank);
        g_autofree char *stuck = side_logs_search(ranks->side_logs, entry->process, &origin);
        stall_note(&entry->searching, misses);
        if (stall_is_lasting(&entry->searching))
            report_stall(ranks, origin, SOURCE_AMCT, stuck);
    }
    side_logs_end_round(ranks->side_logs);
}

TrackedRank *ranks_add(Ranks *ranks, HostProcess *process, RankRecord *record, bool resumed) {
    pipelines_find_consoles(ranks->context.processes, process);
    RankEntry *entry = g_new(RankEntry, 1);
    *entry = (RankEntry){process, rank_new(process, record, &ranks->context.rank), .pipe_tries = PIPE_TRIES,
                         .resumed = resumed};
    g_hash_table_insert(ranks->entries, process, entry);
    log_owners_add(ranks->context.owners, process);
    process_read_container_and_cwd(process);
    processes_pin(ranks->context.processes, process);
    if (process->exit_us)
        ranks_note_exit(ranks, process);
    return entry->rank;
}

void ranks_take_file(Ranks *ranks, const OwnedFile *owned) {
    RankEntry *entry = find_entry(ranks, owned->process), *worker = find_entry(ranks, process_worker(owned->process));
    if (!entry)
        return;
    if (worker)
        worker->child_has_logs = true;
    // Only the plog tells which fork a device log is about, so it is read first.
    if (!entry->plog_read && g_str_equal(owned->file->source, SOURCE_DEVICE_PLOG) &&
        log_owners_has_forked(ranks->context.owners, owned->process))
        entry->skipped_files = true;
    else
        rank_take_file(entry->rank, owned);
}

void ranks_read_again(Ranks *ranks, HostProcess *process) {
    RankEntry *entry = find_entry(ranks, process);
    if (!entry)
        return;
    rank_drop_files(entry->rank);
    entry->plog_read = false;
    log_owners_relist(ranks->context.owners, process);
}

void ranks_note_change(Ranks *ranks, const HostProcess *process) {
    RankEntry *entry = find_entry(ranks, process);
    if (!entry)
        return;
    rank_update(entry->rank);
    entry->pipe_tries = PIPE_TRIES;
}

void ranks_note_exit(Ranks *ranks, const HostProcess *process) {
    RankEntry *entry = find_entry(ranks, process);
    if (!entry)
        return;
    ranks->exit_is_new = true;
    entry->exit_seen_us = g_get_monotonic_time();
}

// A fork may write into the files of its parents.
static bool parents_are_drained(const Ranks *ranks, const HostProcess *process) {
    for (; process->stat.forked && process->parent; process = process->parent) {
        const RankEntry *parent = find_entry(ranks, process->parent);
        log_owners_poll_process(ranks->context.owners, process->parent);
        if (log_owners_are_listing(ranks->context.owners, process->parent) ||
            (parent && (parent->skipped_files || !rank_is_drained(parent->rank))))
            return false;
        if (parent)
            rank_flush(parent->rank);
    }
    return true;
}

// A worker that fails where its log root was given has most likely failed before it could log.
static bool should_have_logged(HostProcess *process) {
    g_autofree char *given_root = environment_plog_root(process->environment, NULL);
    return process_worker(process) == process && !environment_logs_to_stdout(process->environment) &&
           (process->wait_status == 0 || !given_root);
}

static void finish(Ranks *ranks, RankEntry *entry) {
    consoles_detach(ranks->consoles, entry->process);
    if (log_owners_has_running_fork(ranks->context.owners, entry->process) && rank_has_logs(entry->rank)) {
        rank_flush(entry->rank);
        rank_report_exit(entry->rank);
        return;
    }
    if (!rank_has_logs(entry->rank) && should_have_logged(entry->process) && !entry->child_has_logs)
        rank_report_no_logs(entry->rank);
    rank_finish(entry->rank);
    g_clear_pointer(&entry->rank, rank_free);
}

// The exit is sent after the last line of the logs, or ahead of logs that hang; those are read when they answer again.
// Returns false if it should be tried again soon.
static bool try_to_report_exit(Ranks *ranks, RankEntry *entry) {
    const HostProcess *process = entry->process;
    LogOwners *owners = ranks->context.owners;
    log_owners_poll_process(owners, process);
    const LogRoot *stalled_root = log_owners_stalled_root(owners, process);
    bool root_hangs = stalled_root && stall_is_lasting(&stalled_root->stall);
    bool drained = rank_is_drained(entry->rank) && !stalled_root;
    bool quiet = consoles_are_drained(ranks->consoles, process) && !log_owners_are_listing(owners, process) &&
                 !entry->skipped_files && parents_are_drained(ranks, process) &&
                 !root_search_is_pending(ranks->context.root_search, process);
    if (root_hangs || rank_is_stalled(entry->rank)) {
        if (root_hangs)
            report_stalled_root(ranks, process);
        consoles_detach(ranks->consoles, process);
        rank_report_exit(entry->rank);
        entry->exit_seen_us = g_get_monotonic_time();
    } else if (drained && (quiet || g_get_monotonic_time() - entry->exit_seen_us > EXIT_WAIT_US)) {
        finish(ranks, entry);
    } else {
        return false;
    }
    return true;
}

// Takes up the device logs that were skipped. After that, a resumed rank's files that were not found again are lost.
static void review_files(const Ranks *ranks, RankEntry *entry) {
    if (log_owners_are_listing(ranks->context.owners, entry->process))
        return;
    if (!entry->plog_read && (entry->skipped_files || rank_has_logs(entry->rank)))
        entry->plog_read = rank_is_drained(entry->rank);
    if (entry->skipped_files && entry->plog_read) {
        entry->skipped_files = false;
        log_owners_relist(ranks->context.owners, entry->process);
    } else if (entry->resumed && !entry->skipped_files) {
        entry->resumed = false;
        rank_report_missing(entry->rank);
    }
}

// Returns whether its exit still waits for its logs.
static bool update_rank(Ranks *ranks, RankEntry *entry) {
    review_files(ranks, entry);
    if (entry->pipe_tries > 0)
        find_piped_consoles(ranks, entry);
    if (!entry->attached || entry->attaching.since_us)
        attach_consoles(ranks, entry);
    if (entry->process->stat.forked && rank_has_named_device(entry->rank))
        consoles_share(ranks->consoles, entry->process);
    if (entry->process->exit_us)
        return !try_to_report_exit(ranks, entry);
    rank_prune(entry->rank);
    return false;
}

bool ranks_update(Ranks *ranks) {
    if (ranks->exit_is_new)
        search_side_logs(ranks);
    ranks->exit_is_new = false;
    bool exit_waits = false;
    // Reading a rank's last lines may add its forks.
    g_autoptr(GList) entries = g_hash_table_get_values(ranks->entries);
    for (const GList *each = entries; each; each = each->next) {
        RankEntry *entry = each->data;
        const HostProcess *process = entry->process;
        exit_waits |= entry->rank && update_rank(ranks, entry);
        // While the process table or a fork keeps it among the log owners, its files may be reported again.
        if (entry->rank || log_owners_count_adds(ranks->context.owners, process) > 1)
            continue;
        g_hash_table_remove(ranks->entries, process);
        log_owners_remove(ranks->context.owners, process);
    }
    return exit_waits;
}

void ranks_poll(Ranks *ranks) {
    if (ranks->polls++ % POLLS_PER_SIDE_SEARCH == 0)
        search_side_logs(ranks);
    g_autoptr(GPtrArray) stalled = log_owners_list_stalled(ranks->context.owners);
    EACH (const HostProcess, process, stalled)
        report_stalled_root(ranks, process);
    bool all_attached = true;
    EACH_VALUE (const RankEntry, entry, ranks->entries)
        all_attached &= !entry->rank || !entry->attaching.since_us;
    if (all_attached && !ranks->swept)
        consoles_sweep(ranks->consoles);
    ranks->swept |= all_attached;
    consoles_poll(ranks->consoles);
}

Ranks *ranks_new(const RanksContext *context) {
    const RankContext *rank = &context->rank;
    Consoles *consoles = consoles_new(rank->tails, rank->spool, context->processes, rank->host_log_dir);
    Ranks *ranks = g_new(Ranks, 1);
    *ranks = (Ranks){*context, spool_sink(rank->spool), consoles, side_logs_new(consoles),
                     .entries = g_hash_table_new_full(NULL, NULL, NULL, entry_free)};
    return ranks;
}

void ranks_free(Ranks *ranks) {
    side_logs_free(ranks->side_logs);
    consoles_free(ranks->consoles);
    g_hash_table_unref(ranks->entries);
    g_free(ranks);
}
