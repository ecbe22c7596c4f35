#include "aggregator/diagnose/first_fault.h"

#include "aggregator/diagnose/rules/candidate.h"
#include "common/each.h"

static bool is_stall(const FaultHit *hit) {
    return g_str_equal(hit->event->fault->code, CATALOG_SERVER_STALLED);
}

bool hit_is_stop(const FaultHit *hit) {
    return g_str_equal(hit->event->fault->code, CATALOG_LAUNCHER_STOPPED) && !hit->of_earlier_run;
}

bool hit_reports_death(const FaultHit *hit) {
    const Fd__Fault *fault = hit->event->fault;
    if (!fault->console || fault->incidental || hit->caught || !hit->entry)
        return false;
    bool is_report = hit->entry->role == ROLE_ECHO && !hit->entry->generic && !fault_hit_is_traceback(hit) &&
                     !g_str_equal(fault->code, CATALOG_LOGGED_ERROR);
    return fault->console->exit_code || (is_report && event_says(hit->event, SAYS_DEATH));
}

// The ranks of a server whose engine has died or hangs may run on, or be stopped and leave with status 0.
static const FaultHit *sign_of_failure(const GArray *faults) {
    const FaultHit *death = NULL;
    EACH_IN_ARRAY (const FaultHit, hit, faults) {
        if (is_stall(hit))
            return hit;
        death = !death && hit_reports_death(hit) ? hit : death;
    }
    return death;
}

// Either the catalogue knows what to do about it, or the software says in its own words what it could not do.
static bool is_known_cause(Pool *pool, const FaultHit *hit) {
    const Fd__Fault *fault = hit->event->fault;
    FaultRole role = fault_hit_role(hit);
    if (fault_hit_is_unlisted(hit))
        return fault->unexplained;
    if (!hit->entry || role == ROLE_WAIT || role == ROLE_WARNING || fault->incidental || hit->caught || hit->stale)
        return false;
    if (fault_hit_is_traceback(hit))
        return hit_is_job_error(hit);
    if (role == ROLE_ECHO)
        return (fault->unexplained || g_str_equal(fault->code, CATALOG_LOGGED_ERROR)) &&
               (*fault_message(pool, hit) || (*hit_exception(hit) && hit->entry->action == ACTION_FIX_JOB));
    return !hit->entry->generic || *fault_message(pool, hit) || hit->entry->action != ACTION_INVESTIGATE;
}

static const char *tell(Pool *pool, const FaultHit *hit, bool is_known) {
    const char *who = process_text(pool, hit->place, hit), *what = fault_text(pool, hit);
    if (is_stall(hit))
        return phrase(pool, "The server on %s hangs: %s", hit->place.node, as_sentence(pool, fault_message(pool, hit)));
    if (!hit->from_job && !hit->event->fault->during_job)
        return phrase(pool, "%s logged a fault: %s.", hit->place.name,
                      hit->entry ? hit->entry->name : hit->event->fault->code);
    const char *remark = is_known                           ? (is_plain_bug(hit) ? NOT_HARDWARE : "")
                         : fault_hit_role(hit) == ROLE_WAIT ? N_(" The logs do not show who kept it waiting.")
                                                            : N_(" The logs do not show why.");
    return phrase(pool, "%s %s%s", who, what, remark);
}

static Finding *finding_to_explain(Report *report, const FaultHit *hit, bool is_known) {
    Finding *finding = report->findings->len ? report->findings->pdata[0] : NULL;
    const char *told = tell(report->pool, hit, is_known);
    if (!finding) {
        return report_add_finding(report, &(Finding){"fault-event", VERDICT_UNDETERMINED, .rank = -1, .pid = -1,
                                                     .summary = told, .since_us = hit->time_us});
    }
    bool is_quoted =
        finding->evidence->len && g_str_equal(g_array_index(finding->evidence, Evidence, 0).text, hit->event->text);
    finding->summary = is_known    ? told
                       : is_quoted ? finding->summary
                                   : phrase(report->pool, "%s %s", finding->summary, told);
    if (is_known) {
        finding->reason = "fault-event";
        g_array_set_size(finding->suspects, 0);
    }
    return finding;
}

// A rule that goes by error lines alone does not know what the catalogue says of the line that it quotes.
static void name_bare_error(Report *report, Finding *finding, const FaultHit *hit) {
    bool is_its_error = !finding->code && g_str_equal(finding->reason, "own-error") && finding->places->len &&
                        g_str_equal(g_array_index(finding->places, Place, 0).name, hit->place.name);
    if (!is_its_error || !hit->entry || !hit->entry->advice[0] || fault_hit_is_unlisted(hit) ||
        fault_hit_role(hit) == ROLE_WAIT)
        return;
    finding->code = report_keep(report, hit->event->fault->code);
    finding->action = exception_action(hit);
    finding->advice = report_keep_phrase(report, hit->entry->advice[0]);
    // The advice is about that line, which may not be the device's first error.
    if (!finding->evidence->len || !g_str_equal(g_array_index(finding->evidence, Evidence, 0).text, hit->event->text)) {
        Evidence evidence = report_keep_evidence(report, evidence_of((PlacedEvent[]){hit_placed(hit)}, NULL));
        g_array_prepend_val(finding->evidence, evidence);
    }
}

void explain_by_first_fault(Report *report, const Attempt *attempt, const GArray *faults, const Fd__Event *first) {
    bool has_stopped = attempt_has_stopped(attempt);
    const FaultHit *hit = NULL, *sign = has_stopped ? NULL : sign_of_failure(faults);
    EACH_IN_ARRAY (const FaultHit, each, faults)
        hit = each->event == first ? each : hit;
    if (!hit || attempt->cancelled_us || !(sign || has_stopped))
        return;
    Finding *known = report->findings->len ? report->findings->pdata[0] : NULL;
    if (known)
        name_bare_error(report, known, hit);
    if (known && (known->state != VERDICT_UNDETERMINED || fault_hit_role(hit) == ROLE_WAIT))
        return;
    bool is_known = is_known_cause(report->pool, hit), is_alone = !known;
    Finding *finding = finding_to_explain(report, hit, is_known);
    Evidence evidence = report_keep_evidence(report, evidence_of((PlacedEvent[]){hit_placed(hit)}, NULL));
    g_array_insert_val(finding->evidence, is_known ? 0 : finding->evidence->len, evidence);
    finding->code = report_keep(report, hit->event->fault->code);
    finding->tentative |= attempt->running && sign && !is_stall(sign);
    if (!is_known && !is_alone)
        return;
    const Fd__ConsoleLine *line = hit->event->fault->console;
    finding->rank = fault_hit_rank(hit);
    finding->pid = hit->place.pid >= 0 || !line ? hit->place.pid : hit->event->pid;
    finding->action = exception_action(hit);
    finding->advice = report_keep_phrase(report, hit->entry ? hit->entry->advice[0] ?: "" : "");
    if (is_known) {
        finding->state = hit_is_job_error(hit) && !fault_hit_is_traceback(hit) ? VERDICT_CONFIRMED : VERDICT_SUSPECTED;
        finding->blame = catalog_blame(hit->entry);
    }
}

void add_launchers_word(Report *report, const Attempt *attempt) {
    Finding *finding = report->findings->len ? report->findings->pdata[0] : NULL;
    if (!finding || finding->places->len || finding->rank >= 0 || finding->pid >= 0)
        return;
    EACH_IN_ARRAY (const FaultHit, hit, attempt->hits) {
        const Fd__ConsoleLine *line = hit->event->fault->console;
        if (!line || !line->exit_code || line->local_rank < 0 || hit->of_earlier_run)
            continue;
        finding->summary = phrase(report->pool, "%s %s was the first to fail, says its launcher.", finding->summary,
                                  process_text(report->pool, hit->place, hit));
        return;
    }
}
