// Reads error CQEs and lost heartbeats as failed paths between two devices.
#include "aggregator/diagnose/attempt/attempt.h"
#include "common/each.h"

static bool is_teardown(const Attempt *attempt, const PathFailure *failure) {
    int64_t time_us = failure->seen.time_us;
    const Device *to = failure->to;
    if (!time_us)
        return false;
    int64_t echo_us = SOONEST_PEER_REPORT_US;
    if (failure->is_cqe && failure->from && failure->from->run && failure->from->run->retransmit_us >= 0)
        echo_us = MIN(echo_us, failure->from->run->retransmit_us / 2);
    int64_t closed_us = to->run ? node_time(to->server->node, to->run->destroyed_us) : 0;
    int64_t left_us = earliest(earliest(to->exit.time_us, to->own_error.event ? 0 : closed_us), attempt->cancelled_us);
    left_us = failure->is_undated ? left_us : earliest(left_us, to->wait.time_us);
    return (left_us && left_us <= time_us) || (attempt->teardown_us && time_us > attempt->teardown_us + echo_us);
}

static void add_failure(Attempt *attempt, PathFailure failure) {
    if (!failure.to)
        return;
    failure.stands =
        !is_teardown(attempt, &failure) && !attempt_outlived(attempt, failure.seen.time_us, &attempt->recheck_us);
    g_array_append_val(attempt->path_failures, failure);
}

static Device *cqe_target(Attempt *attempt, const PlacedEvent *seen) {
    const Fd__Cqe *cqe = seen->event->cqe;
    Device *target = attempt_resolve(attempt, seen->server, cqe->remote, true);
    if (target || !seen->device || !seen->device->run)
        return target;
    Fd__Wait about = FD__WAIT__INIT;
    about.comm = cqe->comm;
    const Membership *membership = membership_of(seen->device->run, &about);
    return membership ? comm_member(attempt, membership->comm, cqe->remote->rank) : NULL;
}

// An operator is retried by all its ranks together, so a success on any of them cures the CQEs before it. `next` is
// the first recovery that may still matter, for CQEs that come in order.
static bool was_retried(const Attempt *attempt, const PlacedEvent *cqe, unsigned *next) {
    for (; *next < attempt->recoveries->len; ++*next) {
        const PlacedEvent *recovery = &g_array_index(attempt->recoveries, PlacedEvent, *next);
        if (recovery->time_us >= cqe->time_us && event_is_mark(recovery->event, FD__MARK__KIND__RETRY_SUCCEEDED))
            return recovery->time_us - cqe->time_us <= fact_policy(recovery->event)->reach_us;
    }
    return false;
}

static void read_cqes(Attempt *attempt) {
    unsigned next = 0;
    EACH_IN_ARRAY (const PlacedEvent, seen, attempt->cqes)
        if (!was_retried(attempt, seen, &next))
            add_failure(attempt, (PathFailure){*seen, seen->device, cqe_target(attempt, seen), .is_cqe = true});
}

// Every rank hears both ends of such a CQE, so it counts even if the sender's own log is missing.
static void read_flooded_cqes(Attempt *attempt) {
    unsigned next = 0;
    EACH_IN_ARRAY (const HeartbeatLine, flooded, attempt->heartbeats) {
        const PlacedEvent *seen = &flooded->line;
        const Fd__Heartbeat *heartbeat = seen->event->heartbeat;
        if (!heartbeat->remote || was_retried(attempt, seen, &next))
            continue;
        Device *sender = attempt_resolve(attempt, seen->server, heartbeat->subject, false);
        Device *remote = attempt_resolve(attempt, seen->server, heartbeat->remote, false);
        if (sender)
            add_failure(attempt, (PathFailure){*seen, sender, remote, .is_cqe = true});
    }
}

static bool is_undated(const Fd__Heartbeat *heartbeat) {
    return heartbeat->summary && heartbeat->age_us < 0;
}

static void read_subject(Attempt *attempt, HeartbeatLine *report) {
    const PlacedEvent *seen = &report->line;
    const Fd__Heartbeat *heartbeat = seen->event->heartbeat;
    bool is_loss = heartbeat->status == FD__HEARTBEAT__STATUS__LOST;
    report->subject = attempt_resolve(attempt, seen->server, heartbeat->subject, false);
    report->informer = is_loss ? attempt_resolve(attempt, seen->server, heartbeat->informer, false) : NULL;
    // Whoever raised an event was alive then, even if its own log is missing.
    Device *raiser = is_loss ? report->informer : report->subject;
    if (raiser && !is_undated(heartbeat))
        raiser->alive_us = MAX(raiser->alive_us, seen->time_us);
    if (report->subject && heartbeat->summary && heartbeat->status != FD__HEARTBEAT__STATUS__LOST_EITHER_WAY)
        report->subject->named_in_summary = true;
}

// A rank that was cut off hears of no loss but those that it finds itself, so it is its own informer.
static void read_loss(Attempt *attempt, const HeartbeatLine *loss) {
    Device *writer = loss->line.device, *informer = loss->informer;
    if (!informer && writer && writer != loss->subject && writer->named_in_summary)
        informer = writer;
    add_failure(attempt, (PathFailure){loss->line, informer, loss->subject,
                                       .is_undated = is_undated(loss->line.event->heartbeat)});
}

void attempt_gather_path_failures(Attempt *attempt) {
    read_cqes(attempt);
    read_flooded_cqes(attempt);
    EACH_IN_ARRAY (HeartbeatLine, report, attempt->heartbeats)
        read_subject(attempt, report);
    EACH_IN_ARRAY (const HeartbeatLine, report, attempt->heartbeats)
        if (report->line.event->heartbeat->status == FD__HEARTBEAT__STATUS__LOST)
            read_loss(attempt, report);
}
