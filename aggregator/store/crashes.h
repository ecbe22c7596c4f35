// The kernels that crashed in the stored jobs, by card.
#pragma once

#include "aggregator/diagnose/report.h"
#include "aggregator/store/jobs.h"

// Replaces what is on record for the report's attempt.
void store_save_crashes(Store *store, int64_t job, const Report *report);

// The latest few crashes that count against the card of `crash` from `since_us` up to it. One of `job` itself has no
// `job`, and is there only if it is widespread. Each is borrowed.
typedef void (*CrashFn)(const KernelCrash *crash, void *user);
void store_list_crashes(Store *store, const JobRecord *job, const KernelCrash *crash, int64_t since_us, CrashFn visit,
                        void *user);
