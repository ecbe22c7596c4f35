// One connection to the aggregator on loopback: nng's REQ framing over TCP or TLS, for one request at a time. It does
// without nng itself, whose TLS client would cost more than the server that is being measured.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <uv.h>

typedef struct Link Link;

// `reply` is NULL once the connection has failed. The link may be closed from inside.
typedef void (*LinkFn)(const uint8_t *reply, size_t size, void *user);

Link *link_open(int port, bool tls, LinkFn answered, void *user);
void link_close(Link *link);

// Returns room for a request of this size, which goes out when the loop next runs.
uint8_t *link_request(Link *link, size_t size);
