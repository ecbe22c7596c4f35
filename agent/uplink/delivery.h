// Sending to the aggregator for a command that then exits.
#pragma once

#include "agent/uplink/endpoint.h"
#include "agent/uplink/queue.h"

// Blocks until the aggregator has the whole queue as this node's part of a finished job. Gives up after a few seconds
// without progress.
bool delivery_replay(const UplinkEndpoint *endpoint, Queue *queue, const char *job, GError **error);

// Greets the aggregator once, without making the node known as live, and gives its clock minus this node's.
bool delivery_probe(const UplinkEndpoint *endpoint, int64_t *clock_offset_us, GError **error);
