// What the engine concluded about a job, or about the idle devices of a node, from one snapshot of its events. It never
// changes, so the loop and the workers share it.
#pragma once

#include "aggregator/diagnose/report.h"
#include "aggregator/diagnose/slow/findings.h"

typedef struct {
    Report *report;
    Catalog *catalog;     // that the reports point into
    GPtrArray *replaced;  // Report of each earlier attempt, from the first; NULL for one that has been evicted
    GPtrArray *instances; // names
    SlowFindings *slow;   // NULL unless it also looked for reasons why the job is slow
    char *json[2];        // see verdict_json
} Verdict;

// Takes over the members.
Verdict *verdict_new(Verdict members);
Verdict *verdict_ref(Verdict *verdict);
void verdict_unref(Verdict *verdict);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Verdict, verdict_unref)

// The JSON of the report, as the stored revision with that number. These two take long for a large job.
char *verdict_render(const Verdict *verdict, int64_t revision, bool brief);
// The JSON without a revision, which is rendered once.
const char *verdict_json(Verdict *verdict, bool brief);
// The JSON that a listing of jobs shows.
char *verdict_outline(const Verdict *verdict);
