// libmicrohttpd on the event loop.
#pragma once

#include <uv.h>

#include "aggregator/serve/endpoint.h"
#include "aggregator/serve/router.h"

// What `router` points to must outlive the loop's run. Its `loopback_only` is set here.
Http *http_start(uv_loop_t *loop, const Endpoint *endpoint, Router router, GError **error);
// Frees itself once deferred requests are done.
void http_stop(Http *http);
