// Finds the devices that a line about a difference between ranks speaks of.
#include "aggregator/diagnose/attempt/attempt.h"
#include "common/each.h"

// The other end is named by the transport error that the same thread prints next.
static Device *other_end(Attempt *attempt, const PlacedEvent *line) {
    if (line->event->mismatch->peer)
        return attempt_resolve(attempt, line->server, line->event->mismatch->peer, false);
    const ProcessRun *run = line->device->run;
    EACH_IN_ARRAY (const WaitBlock, block, run->blocks) {
        const Fd__Event *event = block->event;
        if (block->wait.kind != FD__WAIT__KIND__TRANSPORT || event->thread != line->event->thread ||
            !block->wait.peer || event->time_us < line->event->time_us ||
            (event->time_us == line->event->time_us && event->offset < line->event->offset))
            continue;
        Device *peer = attempt_resolve(attempt, line->server, block->wait.peer, false);
        const Membership *membership = membership_of(run, &block->wait);
        return peer || !membership ? peer : comm_member(attempt, membership->comm, block->wait.peer->rank);
    }
    return NULL;
}

// The line lists ranks of the communicator that its writer was creating.
static GPtrArray *listed_devices(Attempt *attempt, const PlacedEvent *line) {
    const Fd__Mismatch *mismatch = line->event->mismatch;
    Comm *comm = attempt->world;
    EACH_IN_ARRAY (Membership, membership, line->device->run->memberships)
        if (membership->failed || !membership->ready_us)
            comm = membership->comm;
    GPtrArray *devices = pool_list(attempt->pool);
    for (size_t i = 0; comm && i < mismatch->n_odd; i++) {
        Device *device = comm_member(attempt, comm, mismatch->odd[i]->rank);
        if (device)
            g_ptr_array_add(devices, device);
    }
    return devices;
}

void attempt_resolve_mismatches(Attempt *attempt) {
    EACH_IN_ARRAY (MismatchLine, mismatch, attempt->mismatches) {
        const PlacedEvent *line = &mismatch->line;
        mismatch->peer = *line->event->mismatch->remote ? other_end(attempt, line) : NULL;
        mismatch->listed = line->event->mismatch->n_odd ? listed_devices(attempt, line) : NULL;
    }
}
