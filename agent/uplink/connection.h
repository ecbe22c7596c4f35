// One connection to the aggregator, for one request at a time. After any failure it is of no further use.
#pragma once

#include <uv.h>

#include "agent/uplink/endpoint.h"

typedef struct Connection Connection;

// Gets either the reply or the failure. The connection may be closed from inside.
typedef void (*ConnectionFn)(GBytes *reply, const GError *error, void *user);

// Dials at the first request. `done` is called once for each request, and when an idle connection breaks.
Connection *connection_new(uv_loop_t *loop, const UplinkEndpoint *endpoint, ConnectionFn done, void *user,
                           GError **error);
// `done` is not called after this.
void connection_close(Connection *connection);

void connection_request(Connection *connection, GBytes *request, uint64_t deadline_ms);
