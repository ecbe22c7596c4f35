#include "aggregator/diagnose/verdict.h"
#include "aggregator/diagnose/conclude.h"
#include "aggregator/diagnose/rules/rules.h"

static const RankedFault *first_fault(const Report *report) {
    return report->faults->faults->len ? report->faults->faults->pdata[0] : NULL;
}

static const char *name_of(const RankedFault *fault) {
    return fault->entry ? fault->entry->name : fault->code;
}

// A fault that singles out no device still says why a job stopped. A job that runs on, or ended well, survived it.
static void explain_by_first_fault(Attempt *attempt) {
    Report *report = attempt->report;
    const RankedFault *fault = first_fault(report);
    if (!fault || !attempt_has_stopped(attempt) || attempt->cancelled_us ||
        (fault->entry && fault->entry->role == ROLE_WARNING))
        return;
    Finding *finding = report->findings->len ? report->findings->pdata[0] : NULL;
    if (finding && (finding->state != VERDICT_UNDETERMINED || (fault->entry && fault->entry->role == ROLE_WAIT)))
        return;
    if (finding) {
        finding->summary =
            report_printf(report, "%s The first fault in the logs: %s.", finding->summary, name_of(fault));
    } else {
        const FaultSighting *seen = &g_array_index(fault->sightings, FaultSighting, 0);
        finding = finding_add(attempt, (Charge){.reason = "fault-event", VERDICT_UNDETERMINED}, NULL);
        finding_says(attempt, finding, "The logs of %s show a fault that singles out no device: %s.", seen->place,
                     name_of(fault));
        Evidence evidence = {report_keep(report, seen->place), seen->wall_us, seen->wall_us,
                             report_keep(report, seen->key_log), report_keep(report, seen->file)};
        g_array_append_val(finding->evidence, evidence);
    }
    finding->code = report_keep(report, fault->code);
    if (fault->entry) {
        finding->action = fault->entry->action;
        finding->advice = report_keep(report, fault->entry->advice[0] ? fault->entry->advice[0] : "");
    }
}

static bool all_are_silent(const Attempt *attempt) {
    EACH (const Server, server, attempt->servers)
        if (server->ranks && !server->silent.event)
            return false;
    return attempt->rank_count > 0;
}

static void conclude_without_finding(Attempt *attempt) {
    Report *report = attempt->report;
    const PlacedEvent *exit = attempt_first_failed_exit(attempt);
    report->state = VERDICT_HEALTHY;
    bool by_launcher = attempt->cancelled_us
                           ? attempt->cancelled_us == attempt->stop_us
                           : !attempt->running && !attempt->ended_cleanly &&
                                 MAX(attempt->end_us, attempt->console_end_us) - attempt->stop_us <= STOP_WAVE_US;
    if (attempt->stop_us && by_launcher) {
        report->state = VERDICT_CANCELLED;
        report->summary = "The job was cancelled: its launcher was told to stop, with no fault before.";
    } else if (attempt->cancelled_us && exit) {
        report->state = VERDICT_CANCELLED;
        int signal = exit_signal(exit->event->exit);
        report->summary =
            report_printf(report, "The job was cancelled: its ranks got signal %d (%s) together, with no fault before.",
                          signal, g_strsignal(signal));
    } else if (attempt->ended_cleanly) {
        report->summary = "The job ended cleanly.";
    } else if (all_are_silent(attempt)) {
        report->state = VERDICT_UNDETERMINED;
        report->summary =
            "None of the job's nodes is being heard from. Check the agents and the network to the aggregator.";
    } else if (attempt->running) {
        report->summary = "No fault so far.";
    } else {
        report->summary = attempt->has_plog
                              ? "No fault was found. The logs do not show how the job ended."
                              : "No fault was found. There is no plog, so nothing is known about the ranks.";
    }
}

static Blame blame_of(const Finding *finding) {
    const Place *first = finding->places->len ? &g_array_index(finding->places, Place, 0) : NULL;
    bool is_server = !first || g_strcmp0(first->name, first->node) == 0;
    switch (finding->action) {
    case ACTION_DRAIN_NODE:
        return is_server || finding->blame == BLAME_NODE ? BLAME_NODE : BLAME_DEVICE;
    case ACTION_CHECK_NETWORK:
        return BLAME_NETWORK;
    case ACTION_FIX_JOB:
        return BLAME_JOB;
    default:
        return finding->blame;
    }
}

void conclude_verdict(Attempt *attempt) {
    Report *report = attempt->report;
    explain_by_first_fault(attempt);
    if (!report->findings->len) {
        conclude_without_finding(attempt);
        return;
    }
    EACH (Finding, finding, report->findings) {
        report->state = MAX(report->state, finding->state);
        finding->blame = blame_of(finding);
        if (finding->rank < 0 && finding->places->len)
            finding->rank = g_array_index(finding->places, Place, 0).rank;
    }
    const Finding *first = report->findings->pdata[0];
    unsigned more = report->findings->len - 1;
    report->summary = more ? report_printf(report, "%s There %s %u more finding%s.", first->summary,
                                           more == 1 ? "is" : "are", more, more == 1 ? "" : "s")
                           : first->summary;
}

Report *verdict_of_attempt(const Attempt *built) {
    Attempt *attempt = (Attempt *)built;
    Report *report = attempt->report = report_new();
    report->place_names = g_ptr_array_ref(attempt->place_names);
    attempt->symptoms = pool_table(attempt->pool);
    rules_apply(attempt);
    conclude_root_cluster(attempt);
    conclude_harmless_exceptions(attempt);
    report->faults = fault_events_rank(attempt->catalog, attempt->hits, report);
    conclude_verdict(attempt);
    conclude_context(attempt);
    report->provisional = attempt->running;
    report->recheck_us = attempt->recheck_us;
    return report;
}
