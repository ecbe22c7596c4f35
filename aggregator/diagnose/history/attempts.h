// Sorting lives into jobs, and a job's lives into attempts.
#pragma once

#include "aggregator/diagnose/history/life.h"

// Both return groups (GPtrArray of Life, by node and device) in the order in which they began.

// For collected logs: lives that share a communicator or a device, directly or through others, are one job.
GPtrArray *split_jobs(GPtrArray *lives);
// A life that takes the place of another starts a new attempt. Estimate the clocks first.
GPtrArray *split_attempts(GPtrArray *lives);

// Sets each node's skew from the moment at which the members of a communicator all became ready.
void estimate_clocks(const History *history, const GPtrArray *lives);
