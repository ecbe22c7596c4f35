#include "aggregator/alert/watch.h"

#include "aggregator/diagnose/fleet/devices.h"
#include "common/each.h"

static Attempt attempt_of(const FleetJob *job, int number, int64_t ended_us) {
    return (Attempt){job->record.id, job->record.key, number, ended_us, job->watched};
}

static void review(Ledger *ledger, const Attempt *attempt, const Report *report, int64_t now_us) {
    g_autoptr(GPtrArray) claims = claims_of_report(report, now_us);
    ledger_review_faults(ledger, attempt, claims, now_us);
}

void watch_job(Ledger *ledger, const FleetJob *job, const Report *report, const Catalog *catalog, int64_t now_us) {
    if (job->replayed)
        return;
    for (unsigned i = 0; i + 1 < report->attempts->len; i++) {
        const AttemptSummary *earlier = &g_array_index(report->attempts, AttemptSummary, i);
        int64_t replaced_us = g_array_index(report->attempts, AttemptSummary, i + 1).start_us;
        Attempt attempt = attempt_of(job, earlier->number, replaced_us ? replaced_us : job->record.started_us);
        if (!ledger_awaits(ledger, &attempt, earlier->state >= VERDICT_UNDETERMINED, now_us))
            continue;
        g_autoptr(Report) last = job_diagnose(job->engine, &(DiagnoseOptions){catalog, .attempt = earlier->number});
        review(ledger, &attempt, last, now_us);
    }
    Attempt latest = attempt_of(job, report->attempt, job->record.ended_us);
    review(ledger, &latest, report, now_us);
}

void watch_speed(Ledger *ledger, const FleetJob *job, const Catalog *catalog, const SlowThresholds *thresholds,
                 int64_t now_us) {
    if (job->replayed || job->record.end != JOB_RUNNING || !job->engine)
        return;
    g_autoptr(Report) report = job_diagnose(job->engine, &(DiagnoseOptions){catalog, now_us, .slow = thresholds});
    g_autoptr(GPtrArray) claims = claims_of_slowness(report->slow);
    Attempt attempt = attempt_of(job, report->attempt, 0);
    ledger_review_slowness(ledger, &attempt, claims, now_us);
}

static bool has_port_down(const FleetNode *node, int device) {
    NodeView view = node_view(node);
    for (int i = 0; i < MOST_NODE_DEVICES; i++)
        if ((device < 0 || device == i) && view.devices[i].has_port && !view.devices[i].port_up)
            return true;
    return false;
}

bool watch_persists(const Fleet *fleet, const Claim *claim) {
    EACH_IN_ARRAY (const Culprit, culprit, claim->culprits) {
        const FleetNode *node = culprit->node ? fleet_find_node(fleet, culprit->node) : NULL;
        if (node && g_str_equal(claim->reason, "node-silent") && node->record.silent)
            return true;
        if (node && g_str_equal(claim->reason, "port-down") && has_port_down(node, culprit->device))
            return true;
    }
    return false;
}
