// Whether the devices that a report names have been blamed before.
#pragma once

#include "aggregator/diagnose/report.h"
#include "aggregator/store/store.h"

// Fills in the report's `history` from the jobs that began before `job`, which is a key, or 0 for an idle node.
void blame_history_add(Report *report, Store *store, int64_t job);
