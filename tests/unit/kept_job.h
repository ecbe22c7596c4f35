// A job that is kept between verdicts, as the aggregator keeps it, with all its events stored beside it.
#pragma once

#include "aggregator/diagnose/job.h"

typedef struct {
    Job *job;
    const Catalog *catalog;
    GPtrArray *stored; // Fd__Event
    Report *report;    // the last
    unsigned reloads;  // how often the job needed all its events again
} KeptJob;

KeptJob kept_job_new(const Catalog *catalog);
void kept_job_clear(KeptJob *kept);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(KeptJob, kept_job_clear)

void kept_job_add(KeptJob *kept, const Fd__Event *event);
// Fails the test, naming `what`, unless a new job with the same events gives the same JSON, for the latest attempt and
// for each replaced one that is in memory.
const Report *kept_job_diagnose(KeptJob *kept, int64_t now_us, const char *what);
