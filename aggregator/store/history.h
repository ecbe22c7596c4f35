// Verdicts on record, and the listings that the API pages through.
#pragma once

#include "aggregator/diagnose/report.h"
#include "aggregator/store/store.h"

// The key of the job with that id or earlier id; 0 if there is none.
int64_t store_find_job(Store *store, const char *name);
// The key of the last run of a rendezvous; 0 if there is none.
int64_t store_latest_run(Store *store, const char *rendezvous);

// Keeps the job's verdict in brief (a JSON object) and the devices that it blames. Writes nothing for a running job
// whose outline is the one on record.
void store_save_outline(Store *store, int64_t job, const char *outline, const Report *report);

// 0 if the job has no stored report.
int64_t store_latest_revision(Store *store, int64_t job);
// NULL if there is no such revision.
char *store_load_report(Store *store, int64_t job, int64_t revision, bool brief);

typedef struct {
    int64_t revision;
    int attempt;
    int64_t written_us;
    const char *brief_json, *json;
} StoredReport;

// Of each attempt only the latest few revisions are kept.
void store_save_report(Store *store, int64_t job, const StoredReport *report);

typedef struct {
    int64_t before; // only keys below this
    int64_t limit;
    bool running, ended; // which to include
    const char *text;    // NULL, or a part of its id, name, owner or terms (search.h), in either case
    const char *blamed;  // NULL, or a node of which it blamed some part
    int64_t device;      // with `blamed`: -1, or the device that it blamed, alone or with the whole server
    const char *name;    // NULL, or its whole name
} JobQuery;

// Newest first, each with an id that leads to no other run. `outline` is empty before the first verdict.
typedef void (*JobFn)(const JobRecord *job, const char *outline, void *user);
void store_list_jobs(Store *store, const JobQuery *query, JobFn visit, void *user);

// Each job that blamed a device of the node (-1: the whole server), newest first.
typedef void (*BlameFn)(int device, const char *job_id, void *user);
void store_list_blames(Store *store, const char *node, BlameFn visit, void *user);
