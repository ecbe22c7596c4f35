#include "aggregator/diagnose/verdict.h"

#include "aggregator/diagnose/advice.h"
#include "aggregator/diagnose/ascend_fd/root_cluster.h"
#include "aggregator/diagnose/context.h"
#include "aggregator/diagnose/faults/faults.h"
#include "aggregator/diagnose/first_fault.h"
#include "aggregator/diagnose/impact.h"
#include "aggregator/diagnose/listed_faults.h"
#include "aggregator/diagnose/no_finding.h"
#include "aggregator/diagnose/provenance.h"
#include "common/each.h"

static void add_finding(Report *report, const Candidate *found) {
    const Fd__ConsoleLine *line = found->line ? found->line->event->fault->console : NULL;
    Place first = found->places->len ? g_array_index(found->places, Place, 0) : place_of(NULL, NULL, -1);
    bool names_server = found->devices->len && first.name && g_strcmp0(first.name, first.node) == 0;
    Place advised = names_server ? ((const Device *)found->devices->pdata[0])->place : (Place){0};
    report_add_finding(report, &(Finding){
                                   .reason = found->reason,
                                   .state = found->state,
                                   .action = found->action,
                                   .blame = found->blame,
                                   .rank = found->rank >= 0           ? found->rank
                                           : first.rank >= 0 || !line ? first.rank
                                                                      : line->rank,
                                   .pid = first.pid >= 0 || !line ? first.pid : found->line->event->pid,
                                   .places = found->places,
                                   .suspects = found->suspects,
                                   .summary = found->summary,
                                   .advice = found->advice,
                                   .code = found->code,
                                   .evidence = found->evidence,
                                   .stack = found->stack,
                                   .since_us = found->since_us,
                                   .tentative = found->tentative,
                                   .advised = advised,
                               });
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

static void state_by_findings(Report *report) {
    EACH (Finding, finding, report->findings) {
        report->state = MAX(report->state, finding->state);
        finding->blame = blame_of(finding);
    }
    const Finding *first = report->findings->pdata[0];
    unsigned more = report->findings->len - 1;
    report->summary = !more       ? first->summary
                      : more == 1 ? phrase(report->pool, "%s There is 1 more finding.", first->summary)
                                  : phrase(report->pool, "%s There are %u more findings.", first->summary, more);
}

Report *verdict_of_attempt(const Attempt *attempt) {
    g_autoptr(Pool) scratch = pool_new();
    phrases_inherit(scratch, catalog_phrases(attempt->catalog));
    Findings findings = findings_of(attempt, scratch);
    Report *report = report_new();
    phrases_inherit(report->pool, scratch);
    report->place_names = g_ptr_array_ref(attempt->place_names);
    report->provisional = attempt->running;
    report->ended_cleanly = attempt->ended_cleanly;
    report->recheck_us = earliest(attempt->recheck_us, findings.recheck_us);
    EACH (const Candidate, finding, findings.list)
        add_finding(report, finding);
    context_add_graph(report, attempt, &findings);
    g_autoptr(GArray) faults = faults_of_report(report, attempt, &findings);
    explain_by_first_fault(report, attempt, faults, fault_events_rank(report, attempt->catalog, faults));
    mark_faults_after_end(report, attempt, faults);
    add_launchers_word(report, attempt);
    EACH (const Candidate, finding, findings.beside)
        add_finding(report, finding);
    record_kernel_crashes(report, attempt, findings.list);
    advice_fill_in(report, attempt);
    context_add(report, attempt, scratch);
    if (report->findings->len)
        state_by_findings(report);
    else
        state_without_finding(report, attempt);
    impact_add(report, attempt);
    provenance_add(report, attempt);
    root_cluster_fill(report, attempt, &findings);
    phrases_inherit(report->pool, NULL);
    return report;
}
