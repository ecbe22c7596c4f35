// nng tells of a connection only after its greeting, and waits 10 s for that. So a client could use up our descriptors
// with connections that say nothing. While many descriptors are unaccounted for, a thread goes through them all and
// ends the connections that are past their client's limit.
#pragma once

#include "aggregator/serve/quota.h"
#include "aggregator/serve/trust.h"

typedef struct {
    unsigned most, local_shares; // see quota.h
    atomic_uint known;           // connections that have greeted
} ConnectionLimit;

typedef struct ConnectionSweep ConnectionSweep;

// The arguments must outlive it.
ConnectionSweep *connection_sweep_start(const Endpoint *endpoint, const Trust *trust, const ConnectionLimit *limit,
                                        QuotaRefusals *refusals);
void connection_sweep_stop(ConnectionSweep *sweep);
