// The events on record. Their owner is a job, or the node on which they stand.
#pragma once

#include "aggregator/store/store.h"

typedef struct {
    int64_t job;
    int64_t after; // only serials above this
    int64_t limit;
    bool metrics; // measurements, instead of all other events
} EventQuery;

// In order of their serials.
void store_list_events(Store *store, const EventQuery *query, FiledFn visit, void *user);
// The job's latest `count` measurements, the oldest first.
void store_list_latest_metrics(Store *store, int64_t job, int64_t count, FiledFn visit, void *user);
// Drops the job's measurements but the latest `keep`, and those that share a row with them.
void store_trim_metrics(Store *store, int64_t job, int64_t keep);
