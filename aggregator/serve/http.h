// libmicrohttpd on the event loop.
#pragma once

#include <uv.h>

#include "aggregator/serve/api.h"
#include "aggregator/serve/endpoint.h"

// The arguments must outlive the loop's run.
Http *http_start(uv_loop_t *loop, const Endpoint *endpoint, Api *api, GError **error);
// Frees itself once deferred requests are done.
void http_stop(Http *http);
