// One run of a tool, with a deadline and a cap on what it may print.
#pragma once

#include <uv.h>

#include "common/span.h"

typedef struct ToolCall ToolCall;

typedef struct {
    // Once. `output` holds both streams; it is SPAN_NONE if the call ran out of time or was killed.
    void (*answered)(Span output, void *user);
    // After that, when the process has gone, which for one stuck in the driver can be long after it was killed.
    void (*ended)(void *user);
    void *user;
} ToolCallbacks;

typedef struct {
    uint64_t deadline_ms;
    size_t most_bytes;     // of output; 0 for 1 MiB
    bool (*confine)(void); // see ChildProcess
} ToolLimits;

// Runs argv with no shell, in UTC. Returns 0, or libuv's error if it cannot start; then nothing is called back.
int tool_call_start(uv_loop_t *loop, char **argv, ToolLimits limits, ToolCallbacks callbacks, ToolCall **started);
// Kills a call that has not ended, without waiting for it. Nothing is called back any more.
void tool_call_abandon(ToolCall *call);
