// Checking a node: its agent is asked to look at it now, and the answer is judged. That changes nothing, and does not
// depend on whether the node is in service.
#pragma once

#include "aggregator/live/live.h"

// How long a port must have been down, or a process have been ending, to be a fault. Past that RDMA's retries have run
// out, and Slurm and Kubernetes by default no longer wait for a process that they have told to end.
#define NODE_CHECK_SETTLE_US (30 * US_PER_S)

// `result` is {"node", "result": "passed", "fault" or "unchecked", "summary", "checks"}; see docs/api.md.
typedef void (*NodeCheckDone)(const cJSON *result, void *user);

// `done` is called once, on the loop, outside a transaction and after this has returned; also when the aggregator
// stops. Checks of one node that overlap share a look, with the longest `settle_us` among them.
void node_check_run(Live *live, const char *node, int64_t settle_us, NodeCheckDone done, void *user);

// Whether the node's acks have a request to carry.
bool node_check_is_out(const Fleet *fleet, const FleetNode *node);
// Puts that request into an ack. It lives in `pool`.
void node_check_offer(const Live *live, const FleetNode *node, Fd__Ack *ack, Pool *pool);
// Takes an agent's NodeCheck. One that nobody waits for is dropped.
void node_check_take(const Fleet *fleet, const FleetNode *node, const Fd__Event *event);
