// Which handler a request goes to, if it may go to any.
#pragma once

#include "aggregator/serve/api.h"

// Calls a handler or replies with a refusal. `path` is still percent-encoded. Without tokens, only
// `loopback_only` keeps other sites' pages out: it refuses requests that are not addressed to this machine by name.
void router_dispatch(const Api *api, bool loopback_only, Request *request, const char *method, const char *path);
