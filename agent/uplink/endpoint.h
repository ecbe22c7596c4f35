// Where the aggregator is, and how each side knows the other.
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    char *url;
    char *node;
    char *token_file; // may be NULL
    char *ca_file;    // for tls+tcp:// only
    gboolean insecure;
} UplinkEndpoint;

// Refuses an address that is not TCP or TLS, TLS without an authority, and plain TCP beyond loopback unless `insecure`.
bool endpoint_validate(const UplinkEndpoint *endpoint, GError **error);
bool endpoint_uses_tls(const UplinkEndpoint *endpoint);

// The node's token; empty without a token file.
char *endpoint_read_token(const UplinkEndpoint *endpoint, GError **error);
