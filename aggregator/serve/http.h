// libmicrohttpd on the event loop.
#pragma once

#include <uv.h>

#include "aggregator/serve/api.h"
#include "aggregator/serve/endpoint.h"

// `api` must outlive the loop's run.
Http *http_start(uv_loop_t *loop, const Endpoint *endpoint, const Api *api, GError **error);
// Frees itself once deferred requests are done.
void http_stop(Http *http);
