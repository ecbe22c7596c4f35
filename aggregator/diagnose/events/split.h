// Sorting runs into jobs, and a job's runs into attempts.
#pragma once

#include "aggregator/diagnose/events/process_run.h"

// Both return groups (GPtrArray of ProcessRun, by node and device) in the order in which they began.

// For collected logs: runs that share a communicator or a device, directly or through others, are one job.
GPtrArray *split_jobs(GPtrArray *runs);
// A run that takes the place of another starts a new attempt. Estimate the clocks first.
GPtrArray *split_attempts(GPtrArray *runs);
