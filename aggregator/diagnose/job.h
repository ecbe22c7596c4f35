// The engine: a job's events go in, in any order and with any duplicates, and a report comes out.
#pragma once

#include "aggregator/diagnose/report.h"
#include "common/event.h"

typedef struct Job Job;

// `id` is NULL for collected logs, which may hold several jobs; the engine then tells them apart.
Job *job_new(const char *id);
void job_free(Job *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Job, job_free)

// Files one event, which must have its `node`, in amortised constant time. Give it the job's own events and the
// process-less events of the job's nodes. Returns whether the event may change the verdict.
bool job_add(Job *job, const Fd__Event *event);

typedef struct {
    const Catalog *catalog;
    // The present, for a job that still runs; 0 once it has ended.
    int64_t now_us;
    // From 1; 0 for the latest.
    int attempt;
    // One of job_instances, or NULL for the whole job.
    const char *instance;
    // Also looks for reasons why the job is slow. NULL to skip that.
    const struct SlowThresholds *slow;
} DiagnoseOptions;

// Costs time linear in the job. NULL if there is no such attempt. The report owns all that it points to, apart from
// entries of the catalogue.
Report *job_diagnose(Job *job, const DiagnoseOptions *options);

// The names of the inference instances that have a node in the job, in order, in a new array; empty for training.
GPtrArray *job_instances(Job *job);
