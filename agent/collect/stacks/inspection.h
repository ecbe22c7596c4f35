// Answers one request for stacks: it dumps each process three times, or samples it, and emits one Stacks event.
#pragma once

#include "agent/collect/ranks/rank.h"
#include "agent/collect/stacks/spy_runner.h"
#include "proto/wire.pb-c.h"

typedef struct Inspection Inspection;

typedef struct {
    uv_loop_t *loop;
    SpyRunner *runner;
    EventSink sink;
    // After the event, and never before inspection_start returns. It may free the inspection.
    void (*done)(Inspection *inspection, void *user);
    void *user;
} InspectionContext;

// `ranks` (TrackedRank) is not empty. Keeps nothing of it or of `request`.
Inspection *inspection_start(const InspectionContext *context, const Fd__Request *request, const GPtrArray *ranks);
void inspection_free(Inspection *inspection);
// Whether it would read one of those processes in the same way.
bool inspection_overlaps(const Inspection *inspection, const Fd__Request *request);
