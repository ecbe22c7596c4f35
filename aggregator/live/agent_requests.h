// Asking a job's agents. A node listens on no port, so requests go out with the acks of the next few seconds.
#pragma once

#include "aggregator/live/fleet.h"
#include "common/pool.h"

// See Request.id.
int64_t agent_request_next_id(Fleet *fleet, int64_t now_us);
// Returns the request. While one of that kind is still being answered, that is returned instead.
AgentRequest agent_requests_make(Fleet *fleet, FleetJob *job, Fd__Request__Kind kind, int64_t span_us, int64_t now_us);
// When the agents will have sent what they have read; 0 for a request that was never made.
int64_t agent_request_due_us(AgentRequest request);
// Whether any request is still being sent.
bool agent_requests_are_out(const Fleet *fleet, int64_t now_us);
// Puts what is asked of a node into its ack. It lives in `pool`.
void agent_requests_fill(const FleetNode *node, Fd__Ack *ack, Pool *pool, int64_t now_us);
// Adds one request, unless the ack is full; then it returns NULL.
Fd__Request *agent_request_add(Fd__Ack *ack, Pool *pool, Fd__Request__Kind kind, AgentRequest made,
                               int64_t deadline_us);
// How many of the job's nodes can be asked.
unsigned agent_requests_reach(const FleetJob *job);
