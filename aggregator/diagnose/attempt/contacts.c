// Reads error CQEs and lost heartbeats as failed contacts between two devices.
#include "aggregator/diagnose/attempt/attempt.h"
#include "common/each.h"

// A death shows as a lost heartbeat after 30 s and as a CQE after about 34 s; anything sooner was not caused by it.
#define SOONEST_ECHO_US (20 * US_PER_S)
#define RETRY_REACH_US (300 * US_PER_S)

static bool is_teardown(const Attempt *attempt, const Contact *contact) {
    int64_t time_us = contact->sighting.time_us;
    const Device *to = contact->to;
    if (!time_us)
        return false;
    int64_t echo_us = SOONEST_ECHO_US;
    if (contact->is_cqe && contact->from && contact->from->run && contact->from->run->retransmit_us >= 0)
        echo_us = MIN(echo_us, contact->from->run->retransmit_us / 2);
    int64_t closed_us = to->run ? node_time(to->server->node, to->run->destroyed_us) : 0;
    int64_t left_us = earliest(earliest(to->exit.time_us, to->own_error.event ? 0 : closed_us), attempt->cancelled_us);
    left_us = contact->is_undated ? left_us : earliest(left_us, to->wait.time_us);
    return (left_us && left_us <= time_us) || (attempt->teardown_us && time_us > attempt->teardown_us + echo_us);
}

static void add_contact(Attempt *attempt, Contact contact) {
    if (!contact.to)
        return;
    contact.stands = !is_teardown(attempt, &contact) && !attempt_outlived(attempt, contact.sighting.time_us);
    g_array_append_val(attempt->contacts, contact);
}

static Device *cqe_target(Attempt *attempt, const Sighting *sighting) {
    const Fd__Cqe *cqe = sighting->event->cqe;
    Device *target = attempt_resolve(attempt, sighting->server, cqe->remote, true);
    if (target || !sighting->device || !sighting->device->run)
        return target;
    Fd__Wait about = FD__WAIT__INIT;
    about.comm = cqe->comm;
    const Membership *membership = membership_of(sighting->device->run, &about);
    return membership ? comm_member(attempt, membership->comm, cqe->remote->rank) : NULL;
}

// An operator is retried by all its ranks together, so a success on any of them cures the CQEs before it. `next` is
// the first recovery that may still matter, for sightings that come in order.
static bool was_retried(const Attempt *attempt, const Sighting *cqe, unsigned *next) {
    for (; *next < attempt->recoveries->len; ++*next) {
        const Sighting *recovery = &g_array_index(attempt->recoveries, Sighting, *next);
        if (recovery->time_us >= cqe->time_us && event_is_mark(recovery->event, FD__MARK__KIND__RETRY_SUCCEEDED))
            return recovery->time_us - cqe->time_us <= RETRY_REACH_US;
    }
    return false;
}

static void read_cqes(Attempt *attempt) {
    unsigned next = 0;
    EACH_IN_ARRAY (const Sighting, sighting, attempt->cqes)
        if (!was_retried(attempt, sighting, &next))
            add_contact(attempt, (Contact){*sighting, sighting->device, cqe_target(attempt, sighting), .is_cqe = true});
}

// Every rank hears both ends of such a CQE, so it counts even if the sender's own log is missing.
static void read_flooded_cqes(Attempt *attempt) {
    unsigned next = 0;
    EACH_IN_ARRAY (const Sighting, sighting, attempt->heartbeats) {
        const Fd__Heartbeat *heartbeat = sighting->event->heartbeat;
        if (!heartbeat->remote || was_retried(attempt, sighting, &next))
            continue;
        Device *sender = attempt_resolve(attempt, sighting->server, heartbeat->subject, false);
        Device *remote = attempt_resolve(attempt, sighting->server, heartbeat->remote, false);
        if (sender)
            add_contact(attempt, (Contact){*sighting, sender, remote, .is_cqe = true});
    }
}

static bool is_undated(const Fd__Heartbeat *heartbeat) {
    return heartbeat->summary && heartbeat->age_us < 0;
}

static void read_subject(Attempt *attempt, const Sighting *sighting) {
    const Fd__Heartbeat *heartbeat = sighting->event->heartbeat;
    Device *subject = attempt_resolve(attempt, sighting->server, heartbeat->subject, false);
    // Whoever raised an event was alive then, even if its own log is missing.
    Device *raiser = heartbeat->status == FD__HEARTBEAT__STATUS__LOST
                         ? attempt_resolve(attempt, sighting->server, heartbeat->informer, false)
                         : subject;
    if (raiser && !is_undated(heartbeat))
        raiser->alive_us = MAX(raiser->alive_us, sighting->time_us);
    if (subject && heartbeat->summary && heartbeat->status != FD__HEARTBEAT__STATUS__LOST_EITHER_WAY)
        subject->named_in_summary = true;
}

// A rank that was cut off hears of no loss but those that it finds itself, so it is its own informer.
static void read_loss(Attempt *attempt, const Sighting *sighting) {
    const Fd__Heartbeat *heartbeat = sighting->event->heartbeat;
    Device *subject = attempt_resolve(attempt, sighting->server, heartbeat->subject, false);
    Device *informer = attempt_resolve(attempt, sighting->server, heartbeat->informer, false);
    if (!informer && sighting->device && sighting->device != subject && sighting->device->named_in_summary)
        informer = sighting->device;
    add_contact(attempt, (Contact){*sighting, informer, subject, .is_undated = is_undated(heartbeat)});
}

void attempt_gather_contacts(Attempt *attempt) {
    read_cqes(attempt);
    read_flooded_cqes(attempt);
    EACH_IN_ARRAY (const Sighting, sighting, attempt->heartbeats)
        read_subject(attempt, sighting);
    EACH_IN_ARRAY (const Sighting, sighting, attempt->heartbeats)
        if (sighting->event->heartbeat->status == FD__HEARTBEAT__STATUS__LOST)
            read_loss(attempt, sighting);
}
