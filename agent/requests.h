// What the agent does when the aggregator asks for something. However often it asks, the work stays bounded.
#pragma once

#include "agent/collect/devices/tool_poller.h"
#include "agent/collect/ranks/discovery.h"
#include "proto/wire.pb-c.h"

typedef struct Requests Requests;

// Borrows its arguments. `py_spy` is NULL if that is switched off.
Requests *requests_new(uv_loop_t *loop, const char *py_spy, const Discovery *discovery, ToolPoller *tools,
                       EventSink sink);
void requests_free(Requests *requests);
// A request is acted on once. One for which there is no room just now is ignored, and comes again with the next ack.
void requests_take(Requests *requests, const Fd__Request *request);
