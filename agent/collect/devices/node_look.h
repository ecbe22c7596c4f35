// Answers a request to check the node: has the devices read anew, watches what may yet pass by itself, and emits one
// NodeCheck.
#pragma once

#include "agent/collect/devices/tool_poller.h"
#include "agent/collect/process/processes.h"
#include "proto/wire.pb-c.h"

typedef struct NodeLook NodeLook;

// Borrows its arguments.
NodeLook *node_look_new(uv_loop_t *loop, ToolPoller *tools, const Processes *processes, EventSink sink);
void node_look_free(NodeLook *look);
// A new request takes the place of one that is under way. However often it is asked, it rests between two looks.
void node_look_take(NodeLook *look, const Fd__Request *request);
