// A list of runs in the order in which they began: what telling jobs apart and telling attempts apart share.
#pragma once

#include "aggregator/diagnose/events/process_run.h"
#include "aggregator/diagnose/time_limits.h"

ProcessRun *process_run_at(const GPtrArray *runs, unsigned index);
// On the job's clock. An unknown start is later than any other.
int64_t process_run_begin_us(const ProcessRun *run);
// The physical id, else the logical one, else -1.
int process_run_device(const ProcessRun *run);
bool process_run_gave_up_before(const ProcessRun *run, int64_t at_us);

void process_runs_sort_by_begin(GPtrArray *runs);
// Joins, in `sets` (sets.h), the indexes of runs that share a generated communicator id.
void process_runs_join_by_generated_id(const GPtrArray *runs, unsigned *sets);
// One list of runs for each label, in the order of their places. Labels are below the number of runs.
GPtrArray *process_runs_group_by(const GPtrArray *runs, const unsigned *labels);

// Records `index` as the latest holder of a key, and returns the one before it, or -1.
int take_over(GHashTable *holders, const void *key, unsigned index);
