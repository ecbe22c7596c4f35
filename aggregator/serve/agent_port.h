// The port for agents: their connections, how many a client may have, and whose turn it is.
//
// It runs on the loop, and not through nng as the agent's end does. With nng a TLS connection costs ten times the CPU
// to set up and five times the memory, and only 128 can wait to be accepted.
#pragma once

#include <uv.h>

#include "aggregator/serve/quota.h"
#include "aggregator/serve/trust.h"
#include "common/span.h"

// Batches that await their acks at one time. Other agents wait in their sockets, which bounds memory.
enum { PORT_OPEN_BATCHES = 256 };

typedef struct AgentPort AgentPort;
typedef struct AgentConnection AgentConnection;

// The pointers must outlive the port.
typedef struct {
    const Endpoint *endpoint;
    const Trust *trust;
    QuotaRefusals *refusals;
    // Takes over the batch. Its connection stays, and sends no other, until agent_port_answer or agent_port_close.
    void (*take)(AgentConnection *from, const Client *sender, GBytes *batch, void *user);
    void *user;
} AgentPortSettings;

AgentPort *agent_port_open(uv_loop_t *loop, const AgentPortSettings *settings, GError **error);
void agent_port_close(AgentPort *port);

void agent_port_answer(AgentConnection *connection, Span ack, bool is_refusal);
