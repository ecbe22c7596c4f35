#include "aggregator/diagnose/no_finding.h"

#include "aggregator/diagnose/first_fault.h"
#include "common/each.h"

static bool all_are_silent(const Attempt *attempt) {
    EACH (const Server, server, attempt->servers)
        if (server->ranks && !server->silent.event)
            return false;
    return attempt->rank_count > 0;
}

// No rank goes on without the others. So one that an agent watches, or a console, speaks for those that have no log. A
// signal to all that are watched does not: a launcher sends it as well when a rank has failed elsewhere.
static bool lacks_ranks(const Attempt *attempt) {
    bool others_speak =
        attempt->is_watched ? attempt->running || attempt->ended_cleanly || attempt->stop_us : attempt->has_console;
    return attempt->rank_count < attempt_world_size(attempt) && !others_speak;
}

// Why finding nothing proves nothing, and what to do about it; NULL if it does.
static const char *what_was_not_read(const Attempt *attempt, Pool *pool) {
    if (attempt->unread->len && !attempt->has_exited_well) {
        unsigned more = attempt->unread->len - 1;
        const char *first = unread_text(pool, attempt->unread->pdata[0]);
        return phrase(pool, "not all evidence was read: %s. %s",
                      more ? phrase(pool, "%s (and %u more)", first, more) : first,
                      attempt->is_watched ? N_("Run `fdctl diag` on the job's log files, or read its console output.")
                                          : N_("Supply that, and diagnose again."));
    }
    if (lacks_ranks(attempt))
        return phrase(pool, "there are logs of only %u of the job's %u ranks. %s", attempt->rank_count,
                      attempt_world_size(attempt),
                      attempt->is_watched
                          ? N_("Collect the plog and the console output of every node, and run `fdctl diag` on them.")
                          : N_("Add the plog and the console output of every node to these logs."));
    if (!attempt->servers->len && !attempt->is_watched)
        return N_("no log was read. Collect the job's plog and console output, and diagnose again.");
    return NULL;
}

// Python's KeyboardInterrupt has no time, and is what a program prints last.
static bool has_undated_stop(const Attempt *attempt) {
    EACH_IN_ARRAY (const FaultHit, hit, attempt->running || attempt->ended_cleanly ? NULL : attempt->hits)
        if (hit_is_stop(hit) && !hit->time_us)
            return true;
    return false;
}

static void state_by_end(Report *report, const Attempt *attempt) {
    const PlacedEvent *exit = attempt_first_failed_exit(attempt);
    report->state = VERDICT_HEALTHY;
    bool by_launcher = attempt->cancelled_us
                           ? attempt->cancelled_us == attempt->stop_us
                           : !attempt->running && !attempt->ended_cleanly &&
                                 MAX(attempt->end_us, attempt->console_end_us) - attempt->stop_us <= STOP_WAVE_US;
    if ((attempt->stop_us && by_launcher) || has_undated_stop(attempt)) {
        report->state = VERDICT_CANCELLED;
        report->summary = N_("The job was cancelled: its launcher was told to stop, with no fault before.");
    } else if (attempt->cancelled_us && exit) {
        report->state = VERDICT_CANCELLED;
        int signal = exit_signal(exit->event->exit);
        report->summary =
            phrase(report->pool, "The job was cancelled: its ranks got signal %d (%s) together, with no fault before.",
                   signal, g_strsignal(signal));
    } else if (attempt->ended_cleanly) {
        report->summary = N_("The job ended cleanly.");
    } else if (all_are_silent(attempt)) {
        report->state = VERDICT_UNDETERMINED;
        report->summary =
            N_("None of the job's nodes is being heard from. Check the agents and the network to the aggregator.");
    } else if (attempt->running) {
        report->summary = N_("No fault so far.");
    } else if (attempt->launcher_failed) {
        report->state = VERDICT_UNDETERMINED;
        report->summary =
            N_("The launcher reports that a rank failed, and no log says why. Read the end of that rank's "
               "console output, and `dmesg -T` on its node.");
    } else {
        report->summary = attempt->has_plog
                              ? N_("No fault was found. The logs do not show how the job ended.")
                              : N_("No fault was found. There is no plog, so nothing is known about the ranks.");
    }
}

// It makes no finding, so a gap alone raises no alert.
void state_without_finding(Report *report, const Attempt *attempt) {
    state_by_end(report, attempt);
    const char *unread = report->state < VERDICT_UNDETERMINED ? what_was_not_read(attempt, report->pool) : NULL;
    if (!unread)
        return;
    const char *known = report->state == VERDICT_CANCELLED ? N_("The job was stopped")
                        : attempt->running                 ? N_("No fault so far")
                                                           : N_("No fault was found");
    report->state = VERDICT_UNDETERMINED;
    report->summary = phrase(report->pool, "%s, but %s", known, unread);
}
