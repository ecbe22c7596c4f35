#include "agent/collect/process/ancestry.h"
#include "agent/collect/process/environment.h"
#include "agent/collect/ranks/ranks_internal.h"

// An exit waits this long at most for a huge folder to be listed, or for a file that others keep writing.
enum { PATIENCE_US = 1500 * 1000 };

// The files that a fork may write into.
static bool parents_are_drained(const Ranks *ranks, const Process *process) {
    for (; process->stat.forked && process->parent; process = process->parent) {
        const Followed *parent = g_hash_table_lookup(ranks->followed, process->parent);
        log_roots_poll_process(ranks->roots, process->parent);
        if (log_roots_are_listing(ranks->roots, process->parent) ||
            (parent && parent->rank && (parent->skipped_files || !rank_is_drained(parent->rank))))
            return false;
        if (parent && parent->rank)
            rank_flush(parent->rank);
    }
    return true;
}

// A worker that fails where its log root was given has most likely failed before it could log.
static bool should_have_logged(Process *process) {
    g_autofree char *given_root = environment_plog_root(process->environment, NULL);
    return lineage_worker(process) == process && !environment_logs_to_stdout(process->environment) &&
           (process->wait_status == 0 || !given_root);
}

static void finish(Ranks *ranks, Process *process, Followed *followed) {
    consoles_detach(ranks->consoles, process);
    if (log_roots_has_running_fork(ranks->roots, process) && rank_has_logs(followed->rank)) {
        rank_flush(followed->rank);
        rank_report_exit(followed->rank);
        return;
    }
    if (!rank_has_logs(followed->rank) && should_have_logged(process) && !followed->child_has_logs)
        rank_report_no_logs(followed->rank);
    rank_finish(followed->rank);
    g_clear_pointer(&followed->rank, rank_free);
}

bool ranks_wind_up(Ranks *ranks, Process *process, Followed *followed) {
    log_roots_poll_process(ranks->roots, process);
    Place place;
    const Stall *root_stall = log_roots_stall(ranks->roots, process, &place);
    bool root_hangs = root_stall && stall_is_lasting(root_stall);
    bool drained = rank_is_drained(followed->rank) && !root_stall;
    bool quiet = consoles_are_drained(ranks->consoles, process) && !log_roots_are_listing(ranks->roots, process) &&
                 !followed->skipped_files && parents_are_drained(ranks, process) &&
                 !root_search_is_pending(ranks->root_search, process);
    if (root_hangs || rank_is_stalled(followed->rank)) {
        if (root_hangs)
            ranks_report_stalled_root(ranks, process);
        consoles_detach(ranks->consoles, process);
        rank_report_exit(followed->rank);
        followed->exit_seen_us = g_get_monotonic_time();
    } else if (drained && (quiet || g_get_monotonic_time() - followed->exit_seen_us > PATIENCE_US)) {
        finish(ranks, process, followed);
    } else {
        return false;
    }
    return true;
}
