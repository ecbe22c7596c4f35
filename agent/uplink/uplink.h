// Delivers queued events to the aggregator: batches and acks, heartbeats, the clock offset, and redialling.
// The aggregator applies the offset on arrival, so events that wait in the spool while the node's clock is stepped get
// the wrong correction.
#pragma once

#include <uv.h>

#include "agent/uplink/endpoint.h"
#include "agent/uplink/queue.h"
#include "proto/wire.pb-c.h"

typedef struct Uplink Uplink;

typedef struct {
    // The queue to send from next.
    Queue *(*outgoing)(void *user);
    // That queue could not be read.
    void (*unreadable)(const GError *error, void *user);
    // The aggregator accepted a batch, or a heartbeat. The uplink may be freed from inside this and `failed`.
    void (*delivered)(void *user);
    // An attempt failed, and another will follow.
    void (*failed)(const GError *error, void *user);
    void *user;
    // The rest is for an agent that watches a node, and is NULL for one that does not.
    // The aggregator wants something.
    void (*asked)(const Fd__Request *request, void *user);
    // It waits for the exits of these processes.
    void (*awaits)(char *const *processes, size_t count, void *user);
    // It holds less of that queue than it has acknowledged.
    void (*aggregator_lost)(Queue *queue, AggregatorLoss loss, void *user);
    // It holds more than the queue has offered. Gives the queue a new id.
    bool (*queue_lost)(void *user, GError **error);
    bool (*is_in_memory)(const Queue *queue, void *user);
} UplinkHooks;

// With `replay_job`, the queue holds the whole of this node's part of that finished job. Borrows its arguments.
Uplink *uplink_new(uv_loop_t *loop, const UplinkEndpoint *endpoint, const char *replay_job, const UplinkHooks *hooks);
void uplink_free(Uplink *uplink);

// Sends new events now, unless a batch is under way or the uplink is backing off. Measurements wait for the next
// heartbeat, since a batch costs the aggregator far more than the events in it.
void uplink_wake(Uplink *uplink);
// Brings the heartbeats closer together, for measurements that are taken more often than they come.
void uplink_limit_heartbeat(Uplink *uplink, double interval_s);

// The aggregator's clock minus this node's, as of the last ack.
int64_t uplink_clock_offset_us(const Uplink *uplink);
// Whether the aggregator has acknowledged the end of the replay.
bool uplink_replay_is_complete(const Uplink *uplink);
