// What a report is asked for.
#pragma once

#include "aggregator/diagnose/slow/thresholds.h"
#include "common/catalog/catalog.h"

typedef struct {
    const Catalog *catalog;
    // The present, for a job that still runs; 0 once it has ended.
    int64_t now_us;
    // From 1; 0 for the latest.
    int attempt;
    // One of job_instances, or NULL for the whole job.
    const char *instance;
    // Also looks for reasons why the job is slow. NULL to skip that.
    const SlowThresholds *slow;
    // The same, only to explain steps that have become slower. May be NULL.
    const SlowThresholds *slow_if_slower;
    // The events are collected logs, which may hold several jobs; the engine then tells them apart. A job without an id
    // always is.
    bool collected;
} Question;
