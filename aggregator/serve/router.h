// Which handler a request goes to, if it may go to any.
#pragma once

#include "aggregator/serve/request.h"
#include "aggregator/serve/trust.h"

typedef struct {
    const char *method; // a GET route also answers HEAD
    const char *path;   // one `*` may stand for one segment
    Access access;
    void (*handle)(Request *request, void *user);
} Route;

typedef struct {
    const Route *const *tables; // up to a NULL; each ends with a route without a path
    void *user;                 // for the handlers
    const Trust *trust;
    // Without tokens, only requests addressed to this machine by name keep other sites' pages out.
    bool loopback_only;
} Router;

// Calls a handler or replies with a refusal. `path` is still percent-encoded.
void router_dispatch(const Router *router, Request *request, const char *method, const char *path);
