// Communication operators and their sub-tasks from a Chrome trace: trace_view.json, or the slices of msprof_*.json.
#pragma once

#include "fdctl/comm/timeline.h"

typedef struct Trace Trace;

Trace *trace_new(void);
void trace_free(Trace *trace);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Trace, trace_free)

// Adds one file to a Trace. A damaged one adds nothing.
bool trace_read(const char *path, void *trace, GError **error);
// If the trace has operators they take the place of the timeline's, whose steps they keep.
void trace_add_to_timeline(Trace *trace, Timeline *timeline);

// Appends a CommOp of which no more than the name and the times are known.
void trace_add_operator(GArray *ops, Task task);
// Reads a plain decimal without losing the digits that a double cannot hold. Negative for any other text.
int64_t microseconds_as_ns(const char *text);
