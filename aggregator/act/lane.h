// One scheduler's open decisions, and the calls that carry them out: one at a time, on a worker, so that a scheduler
// that is down holds up nothing else. A try is on record before it is made.
#pragma once

#include "aggregator/act/scheduler.h"
#include "aggregator/live/live.h"
#include "aggregator/store/actions.h"

typedef struct {
    Live *live;
    const Scheduler *scheduler; // NULL for the lane that only says what it would have done
    const SchedulerSettings *access;
    GHashTable *open; // Decision, by node and device
    Decision *called; // a copy of the one whose call is prepared or under way; NULL if there is none
    bool is_calling;
    StepResult result;
    uv_work_t work;
    uint64_t done, failures;
} SchedulerLane;

SchedulerLane *lane_new(Live *live, const Scheduler *scheduler, const SchedulerSettings *access);
// Once the loop has run out of work.
void lane_free(SchedulerLane *lane);
// Empty without a scheduler.
const char *lane_name(const SchedulerLane *lane);

// Forgets what was not committed, and takes its own from all the open decisions.
void lane_load(SchedulerLane *lane, const GPtrArray *open);
Decision *lane_find(const SchedulerLane *lane, const char *node, int device);

// These go inside a transaction.
// Saves and returns a copy as the latest decision on its mark, and closes the one before.
Decision *lane_add(SchedulerLane *lane, const Decision *decision);
// Frees it.
void lane_close(SchedulerLane *lane, Decision *decision);
// Chooses the next call, if one is due.
void lane_prepare(SchedulerLane *lane);

// Makes that call, once the state has settled.
void lane_call(SchedulerLane *lane, uv_loop_t *loop);
