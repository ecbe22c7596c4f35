// The words by which a job is found.
#pragma once

#include "aggregator/diagnose/report.h"
#include "aggregator/store/store.h"

// Keeps every attempt's summary, and the latest one's findings, nodes and faults, for JobQuery's `text`.
// Writes nothing if they are the ones on record.
void store_save_terms(Store *store, int64_t job, const Report *report);
