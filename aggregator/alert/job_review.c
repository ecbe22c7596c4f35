#include "aggregator/alert/job_review.h"

#include "aggregator/live/devices.h"
#include "aggregator/live/node_state.h"
#include "common/each.h"

// A job that still runs has recovered after this long: it is past start-up and its timeouts. Less than
// INCIDENT_HOLD_US.
#define RECOVERED_AFTER_US (US_PER_S * 10 * 60)
// An attempt that failed sooner than this may fail at the same step again, so the next must outlast it by a quarter.
#define SHORT_ATTEMPT_US (US_PER_S * 3600)

static ReviewedAttempt attempt_of(const FleetJob *job, const Report *report, int number, int64_t ended_us) {
    return (ReviewedAttempt){job->record.id,
                             job->record.key,
                             number,
                             ended_us,
                             job->watched,
                             .job_name = report->job_name,
                             .owner = report->owner,
                             .is_first_run = job->record.run == 1};
}

static void review(Incidents *incidents, const ReviewedAttempt *attempt, const Report *report, int64_t now_us) {
    g_autoptr(GPtrArray) findings = alert_findings_of_report(report, now_us);
    review_faults(incidents, attempt, findings, now_us);
}

static unsigned verdict_hash(const AttemptSummary *attempt) {
    unsigned hash = g_str_hash(attempt->summary) + attempt->state;
    EACH (const char, device, attempt->devices)
        hash = hash * 31 + g_str_hash(device);
    return hash;
}

static bool lacks_an_exit(const FleetJob *job) {
    EACH_VALUE (const JobPart, part, job->parts)
        EACH_VALUE (const FleetProcess, process, part->processes)
            if (!process->exit_us)
                return true;
    return false;
}

// A job that fell silent, or was declared ended while it ran, has no finding either.
static bool was_seen_to_end(const FleetJob *job) {
    return job->record.end == JOB_EXITED || (job->record.end == JOB_COMMANDED && !lacks_an_exit(job));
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

bool job_review_has_recovered(const FleetJob *job, const Report *report, int number, int64_t now_us) {
    const AttemptSummary *failed = &g_array_index(report->attempts, AttemptSummary, number - 1);
    EACH_IN_ARRAY (const AttemptSummary, later, report->attempts)
        if (later > failed && shows_recovery(job, report, failed, later, now_us))
            return true;
    return false;
}

void job_review(Incidents *incidents, const FleetJob *job, const Verdict *verdict, int64_t now_us) {
    const Report *report = verdict->report;
    if (job->replayed)
        return;
    for (unsigned i = 0; i + 1 < report->attempts->len; i++) {
        const AttemptSummary *earlier = &g_array_index(report->attempts, AttemptSummary, i);
        int64_t replaced_us = g_array_index(report->attempts, AttemptSummary, i + 1).start_us;
        ReviewedAttempt attempt =
            attempt_of(job, report, earlier->number, replaced_us ? replaced_us : job->record.started_us);
        attempt.replaced = true;
        attempt.verdict_hash = verdict_hash(earlier);
        const Report *own = verdict->replaced->pdata[i];
        if (!own)
            review_end(incidents, &attempt, now_us);
        else if (review_is_needed(incidents, &attempt, earlier->state >= VERDICT_UNDETERMINED, now_us))
            review(incidents, &attempt, own, now_us);
        review_recovery(incidents, &attempt, job_review_has_recovered(job, report, earlier->number, now_us), now_us);
    }
    ReviewedAttempt latest = attempt_of(job, report, report->attempt, job->record.ended_us);
    review(incidents, &latest, report, now_us);
    review_recovery(incidents, &latest, false, now_us);
    if (verdict->slow) {
        g_autoptr(GPtrArray) findings = alert_findings_of_slowness(report, verdict->slow);
        review_slowness(incidents, &latest, findings, now_us);
    }
}

static bool has_port_down(const FleetNode *node, int device) {
    NodeStatus status = node_status(node);
    for (int i = 0; i < MOST_NODE_DEVICES; i++)
        if ((device < 0 || device == i) && status.devices[i].has_port && !status.devices[i].port_up)
            return true;
    return false;
}

bool fault_persists(const Fleet *fleet, const AlertFinding *finding) {
    EACH_IN_ARRAY (const Place, culprit, finding->culprits) {
        const FleetNode *node = culprit->node ? fleet_find_node(fleet, culprit->node) : NULL;
        if (node && g_str_equal(finding->reason, "node-silent") && node->record.silent)
            return true;
        if (node && g_str_equal(finding->reason, "port-down") && has_port_down(node, culprit->device))
            return true;
        if (node && blame_is_hardware(finding->blame) &&
            node_state_has_driver_fault(node, culprit->device, finding->code))
            return true;
    }
    return false;
}
