// Reads error CQEs and lost heartbeats as failed contacts between two devices.
#include "aggregator/diagnose/scene/scene.h"
#include "common/each.h"

// A death shows as a lost heartbeat after 30 s and as a CQE after about 34 s; anything sooner was not caused by it.
#define SOONEST_ECHO_US (20 * US_PER_S)
#define RETRY_REACH_US (300 * US_PER_S)

static bool is_teardown(const Scene *scene, const Contact *contact) {
    int64_t time_us = contact->sighting.time_us;
    const Device *to = contact->to;
    if (!time_us)
        return false;
    int64_t echo_us = SOONEST_ECHO_US;
    if (contact->is_cqe && contact->from && contact->from->life && contact->from->life->retransmit_us >= 0)
        echo_us = MIN(echo_us, contact->from->life->retransmit_us / 2);
    int64_t closed_us = to->life ? node_time(to->server->node, to->life->destroyed_us) : 0;
    int64_t left_us = earliest(earliest(to->exit.time_us, to->own_error.event ? 0 : closed_us), scene->cancelled_us);
    left_us = contact->is_undated ? left_us : earliest(left_us, to->wait.time_us);
    return (left_us && left_us <= time_us) || (scene->teardown_us && time_us > scene->teardown_us + echo_us);
}

static void add_contact(Scene *scene, Contact contact) {
    if (!contact.to)
        return;
    contact.stands = !is_teardown(scene, &contact) && !scene_outlived(scene, contact.sighting.time_us);
    g_array_append_val(scene->contacts, contact);
}

static Device *cqe_target(Scene *scene, const Sighting *sighting) {
    const Fd__Cqe *cqe = sighting->event->cqe;
    Device *target = scene_resolve(scene, sighting->server, cqe->remote, true);
    if (target || !sighting->device || !sighting->device->life)
        return target;
    Fd__Wait about = FD__WAIT__INIT;
    about.comm = cqe->comm;
    const Membership *membership = membership_of(sighting->device->life, &about);
    return membership ? comm_member(scene, membership->comm, cqe->remote->rank) : NULL;
}

// An operator is retried by all its ranks together, so a success on any of them cures the CQEs before it. `next` is
// the first recovery that may still matter, for sightings that come in order.
static bool was_retried(const Scene *scene, const Sighting *cqe, unsigned *next) {
    for (; *next < scene->recoveries->len; ++*next) {
        const Sighting *recovery = &g_array_index(scene->recoveries, Sighting, *next);
        if (recovery->time_us >= cqe->time_us && event_is_mark(recovery->event, FD__MARK__KIND__RETRY_SUCCEEDED))
            return recovery->time_us - cqe->time_us <= RETRY_REACH_US;
    }
    return false;
}

static void read_cqes(Scene *scene) {
    unsigned next = 0;
    EACH_IN_ARRAY (const Sighting, sighting, scene->cqes)
        if (!was_retried(scene, sighting, &next))
            add_contact(scene, (Contact){*sighting, sighting->device, cqe_target(scene, sighting), .is_cqe = true});
}

// Every rank hears both ends of such a CQE, so it counts even if the sender's own log is missing.
static void read_flooded_cqes(Scene *scene) {
    unsigned next = 0;
    EACH_IN_ARRAY (const Sighting, sighting, scene->heartbeats) {
        const Fd__Heartbeat *heartbeat = sighting->event->heartbeat;
        if (!heartbeat->remote || was_retried(scene, sighting, &next))
            continue;
        Device *sender = scene_resolve(scene, sighting->server, heartbeat->subject, false);
        Device *remote = scene_resolve(scene, sighting->server, heartbeat->remote, false);
        if (sender)
            add_contact(scene, (Contact){*sighting, sender, remote, .is_cqe = true});
    }
}

static bool is_undated(const Fd__Heartbeat *heartbeat) {
    return heartbeat->summary && heartbeat->age_us < 0;
}

static void read_subject(Scene *scene, const Sighting *sighting) {
    const Fd__Heartbeat *heartbeat = sighting->event->heartbeat;
    Device *subject = scene_resolve(scene, sighting->server, heartbeat->subject, false);
    // Whoever raised an event was alive then, even if its own log is missing.
    Device *raiser = heartbeat->status == FD__HEARTBEAT__STATUS__LOST
                         ? scene_resolve(scene, sighting->server, heartbeat->informer, false)
                         : subject;
    if (raiser && !is_undated(heartbeat))
        raiser->alive_us = MAX(raiser->alive_us, sighting->time_us);
    if (subject && heartbeat->summary && heartbeat->status != FD__HEARTBEAT__STATUS__LOST_EITHER_WAY)
        subject->named_in_summary = true;
}

// A rank that was cut off hears of no loss but those that it finds itself, so it is its own informer.
static void read_loss(Scene *scene, const Sighting *sighting) {
    const Fd__Heartbeat *heartbeat = sighting->event->heartbeat;
    Device *subject = scene_resolve(scene, sighting->server, heartbeat->subject, false);
    Device *informer = scene_resolve(scene, sighting->server, heartbeat->informer, false);
    if (!informer && sighting->device && sighting->device != subject && sighting->device->named_in_summary)
        informer = sighting->device;
    add_contact(scene, (Contact){*sighting, informer, subject, .is_undated = is_undated(heartbeat)});
}

void scene_gather_contacts(Scene *scene) {
    read_cqes(scene);
    read_flooded_cqes(scene);
    EACH_IN_ARRAY (const Sighting, sighting, scene->heartbeats)
        read_subject(scene, sighting);
    EACH_IN_ARRAY (const Sighting, sighting, scene->heartbeats)
        if (sighting->event->heartbeat->status == FD__HEARTBEAT__STATUS__LOST)
            read_loss(scene, sighting);
}
