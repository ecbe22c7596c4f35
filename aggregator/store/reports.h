// Verdicts on record: of each job an outline and the terms by which it is found, and of an ended job its reports.
#pragma once

#include "aggregator/diagnose/report.h"
#include "aggregator/store/store.h"

// Whether a finding counts against its devices: it is firm, and blames a device, the network or a node.
bool finding_blames(const Finding *finding);

// `outline` is the verdict in brief, as a JSON object. The terms are every attempt's summary, and the latest one's
// findings, nodes and faults, in both languages. Writes nothing for a running job whose outline and terms are those on
// record.
void store_save_verdict(Store *store, int64_t job, const char *outline, const Report *report);

// 0 if the job has no stored report.
int64_t store_latest_revision(Store *store, int64_t job);
// NULL if there is no such revision, or it is damaged.
char *store_load_report(Store *store, int64_t job, int64_t revision, bool brief);

typedef struct {
    int64_t job, revision;
    int attempt;
    int64_t written_us;
    char *brief_json, *json;
} StoredReport;

void stored_report_free(StoredReport *report);
// Takes the report over, and writes it with the commit, since it can be large. Of each attempt only the latest few
// revisions are kept.
void store_save_report(Store *store, StoredReport *report);
