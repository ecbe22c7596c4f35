// libmicrohttpd on the event loop.
#pragma once

#include "aggregator/serve/endpoint.h"
#include "aggregator/serve/router.h"

// `trust` must outlive the loop's run.
Http *http_start(uv_loop_t *loop, const Endpoint *endpoint, const Trust *trust, GError **error);
// Frees itself once deferred requests are done and the loop has run.
void http_stop(Http *http);

// `routes` is a static table that ends with a NULL path. Each handler gets `user`.
void http_add_routes(Http *http, const Route *routes, void *user);
