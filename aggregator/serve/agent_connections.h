// The connections to the agents' port: whose each is, and how many connections and batches a client may have there.
// Local administrators have no limit. Any thread may call these.
#pragma once

#include <nng/nng.h>

#include "aggregator/serve/quota.h"
#include "aggregator/serve/trust.h"

typedef struct AgentConnections AgentConnections;

// Call it before the socket listens. The arguments must outlive it.
AgentConnections *agent_connections_new(nng_socket socket, const Endpoint *endpoint, const Trust *trust,
                                        QuotaRefusals *refusals);
// After the socket has been closed.
void agent_connections_free(AgentConnections *connections);

// Tells who sent a batch. False if the batch is to be dropped, because it is past a limit or its connection is gone.
bool agent_connections_begin_batch(AgentConnections *connections, nng_pipe pipe, Client *sender);
void agent_connections_end_batch(AgentConnections *connections, nng_pipe pipe, bool is_stored);
