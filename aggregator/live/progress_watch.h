// Notices that a running job's progress is overdue or slower, and asks its agents for stacks. What the stacks mean is
// for the engine to say: a stall alone alerts nobody.
#pragma once

#include "aggregator/live/fleet.h"

typedef struct {
    int64_t hang_after_us;  // no stall is noticed sooner; 0 switches the watch off
    int64_t pause_limit_us; // 0 for the limit of each kind of pause
} WatchSettings;

// To be called about once a second, inside a transaction.
void progress_watch_tick(Fleet *fleet, const WatchSettings *settings, int64_t now_us);
// The job's progress as its latest verdict has it, with the latest steps. It borrows from the job.
ReportProgress progress_of_job(const FleetJob *job);
