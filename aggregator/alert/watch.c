#include "aggregator/alert/watch.h"

#include "aggregator/live/devices.h"
#include "common/each.h"

// A job that still runs has recovered after this long: it is past start-up and its timeouts. Less than the ledger's
// hold.
#define RECOVERED_AFTER_US (US_PER_S * 10 * 60)
// An attempt that failed sooner than this may fail at the same step again, so the next must outlast it by a quarter.
#define SHORT_ATTEMPT_US (US_PER_S * 3600)

static AlertSubject attempt_of(const FleetJob *job, const Report *report, int number, int64_t ended_us) {
    return (AlertSubject){job->record.id,
                          job->record.key,
                          number,
                          ended_us,
                          job->watched,
                          .job_name = report->job_name,
                          .owner = report->owner,
                          .is_first_run = job->record.run == 1};
}

static void review(Ledger *ledger, const AlertSubject *attempt, const Report *report, int64_t now_us) {
    g_autoptr(GPtrArray) claims = claims_of_report(report, now_us);
    ledger_review_faults(ledger, attempt, claims, now_us);
}

static unsigned verdict_hash(const AttemptSummary *attempt) {
    unsigned hash = g_str_hash(attempt->summary) + attempt->state;
    EACH (const char, device, attempt->devices)
        hash = hash * 31 + g_str_hash(device);
    return hash;
}

static gboolean lacks_exit(G_GNUC_UNUSED void *key, void *process, G_GNUC_UNUSED void *user) {
    return !((const FleetProcess *)process)->exit_us;
}

static gboolean lacks_any_exit(G_GNUC_UNUSED void *node, void *presence, G_GNUC_UNUSED void *user) {
    return g_hash_table_find(((const Presence *)presence)->processes, lacks_exit, NULL) != NULL;
}

// A job that fell silent, or was declared ended while it ran, has no finding either.
static bool was_seen_to_end(const FleetJob *job) {
    return job->record.end == JOB_EXITED ||
           (job->record.end == JOB_COMMANDED && !g_hash_table_find(job->presences, lacks_any_exit, NULL));
}

static bool shows_recovery(const FleetJob *job, const Report *report, const AttemptSummary *failed,
                           const AttemptSummary *later, int64_t now_us) {
    // A much smaller attempt is another step of the job's script, such as one that saves the logs.
    if (later->state != VERDICT_HEALTHY || later->ranks * 2 < failed->ranks)
        return false;
    if (later->number < (int)report->attempts->len)
        return true;
    if (job->record.end != JOB_RUNNING)
        return was_seen_to_end(job);
    int64_t lasted_us = failed->end_us - failed->start_us;
    int64_t needed_us = MAX(RECOVERED_AFTER_US, lasted_us < SHORT_ATTEMPT_US ? lasted_us + lasted_us / 4 : 0);
    return !report->unheard->len && later->start_us && now_us - later->start_us >= needed_us;
}

bool watch_has_recovered(const FleetJob *job, const Report *report, int number, int64_t now_us) {
    const AttemptSummary *failed = &g_array_index(report->attempts, AttemptSummary, number - 1);
    EACH_IN_ARRAY (const AttemptSummary, later, report->attempts)
        if (later > failed && shows_recovery(job, report, failed, later, now_us))
            return true;
    return false;
}

void watch_job(Ledger *ledger, const FleetJob *job, const Report *report, const Catalog *catalog, int64_t now_us) {
    if (job->replayed)
        return;
    for (unsigned i = 0; i + 1 < report->attempts->len; i++) {
        const AttemptSummary *earlier = &g_array_index(report->attempts, AttemptSummary, i);
        int64_t replaced_us = g_array_index(report->attempts, AttemptSummary, i + 1).start_us;
        AlertSubject attempt =
            attempt_of(job, report, earlier->number, replaced_us ? replaced_us : job->record.started_us);
        attempt.replaced = true;
        attempt.verdict_hash = verdict_hash(earlier);
        if (ledger_awaits(ledger, &attempt, earlier->state >= VERDICT_UNDETERMINED, now_us)) {
            g_autoptr(Report) own = job_diagnose(job->engine, &(DiagnoseOptions){catalog, .attempt = earlier->number});
            review(ledger, &attempt, own, now_us);
        }
        ledger_review_recovery(ledger, &attempt, watch_has_recovered(job, report, earlier->number, now_us), now_us);
    }
    AlertSubject latest = attempt_of(job, report, report->attempt, job->record.ended_us);
    review(ledger, &latest, report, now_us);
    ledger_review_recovery(ledger, &latest, false, now_us);
}

void watch_speed(Ledger *ledger, const FleetJob *job, const Catalog *catalog, const SlowThresholds *thresholds,
                 int64_t now_us) {
    if (job->replayed || job->record.end != JOB_RUNNING || !job->engine)
        return;
    g_autoptr(Report) report = job_diagnose(job->engine, &(DiagnoseOptions){catalog, now_us, .slow = thresholds});
    g_autoptr(GPtrArray) claims = claims_of_slowness(report->slow);
    AlertSubject attempt = attempt_of(job, report, report->attempt, 0);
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
