// HCCL's summaries of heartbeat events that are too vague to count before the waiting graph has been tried.
#include "aggregator/diagnose/rules/rules.h"

// Of two devices that lost contact, the one that went on to time out was alive, so it was the informer.
static Device *silent_end(Attempt *attempt, const PlacedEvent *report) {
    Device *one = attempt_resolve(attempt, report->server, report->event->heartbeat->subject, false);
    Device *other = attempt_resolve(attempt, report->server, report->event->heartbeat->informer, false);
    if (!one || !other || !one->wait.event == !other->wait.event)
        return NULL;
    Device *silent = one->wait.event ? other : one;
    return silent->run || (attempt->world && (int)attempt->rank_count < attempt->world->size) ? silent : NULL;
}

static Device *subject_of(Attempt *attempt, const PlacedEvent *report) {
    const Fd__Heartbeat *heartbeat = report->event->heartbeat;
    if (!heartbeat->summary || heartbeat->status == FD__HEARTBEAT__STATUS__LOST)
        return NULL;
    return heartbeat->status == FD__HEARTBEAT__STATUS__LOST_EITHER_WAY
               ? silent_end(attempt, report)
               : attempt_resolve(attempt, report->server, heartbeat->subject, false);
}

// A summary of a CQE names the sender of the traffic that failed, which is one end of the faulty path. A rank
// that was reported stuck and also timed out counts only here, when nothing else stands out.
void rule_reported_by_heartbeat(Attempt *attempt) {
    GHashTable *seen = pool_table(attempt->pool);
    GPtrArray *devices = pool_list(attempt->pool);
    const PlacedEvent *first = NULL;
    EACH_IN_ARRAY (const HeartbeatLine, item, attempt->heartbeats)
        for (const PlacedEvent *report = &item->line; report; report = NULL) {
            Device *device = subject_of(attempt, report);
            if (device && g_hash_table_add(seen, device)) {
                g_ptr_array_add(devices, device);
                first = first ? first : report;
            }
        }
    if (!first || devices->len > 2)
        return;
    Fd__Heartbeat__Status status = first->event->heartbeat->status;
    Charge charge = {"heartbeat-report",   VERDICT_SUSPECTED,
                     ACTION_CHECK_NETWORK, SYMPTOM_HEARTBEAT,
                     first->time_us,       .advice = "Read that rank's own plog, which names its peer."};
    const char *what = "reported failed traffic to a peer";
    if (status == FD__HEARTBEAT__STATUS__INCONSISTENT) {
        charge.action = ACTION_FIX_JOB;
        what = "reported an operator that its peer did not call";
    } else if (status == FD__HEARTBEAT__STATUS__STUCK) {
        charge.action = ACTION_INVESTIGATE;
        charge.advice = STUCK_ADVICE;
        what = "reported standing still";
    } else if (status == FD__HEARTBEAT__STATUS__LOST_EITHER_WAY) {
        charge.action = ACTION_INVESTIGATE;
        charge.advice = DEATH_ADVICE;
        charge.symptom = 0; // ascend-fd has no code for this form
        what = "lost its heartbeat with a live peer";
    }
    Finding *finding = finding_add(attempt, charge, devices);
    finding_says(attempt, finding, "%s before the timeout.", what);
    finding_cite(attempt, finding, first, NULL);
}
