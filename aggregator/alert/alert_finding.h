// What one verdict says about one fault, in a form that outlives the report. Pure.
#pragma once

#include "aggregator/diagnose/report.h"
#include "aggregator/diagnose/slow/findings.h"
#include "common/json.h"

typedef struct {
    VerdictState state;
    Action action;
    Blame blame;
    int rank;           // as in a Finding
    const char *reason; // a Finding's
    const char *code;   // may be empty, as may those below
    const char *summary, *advice, *evidence, *evidence_file;
    const char *summary_zh, *advice_zh, *evidence_zh;
    cJSON *impact, *history, *stack; // as in a report
    GArray *culprits;                // Place: the first 256
    int64_t since_us;
    int64_t latest_us;     // of its evidence; 0 if unknown
    bool tentative;        // may keep an incident open, but neither opens nor changes one
    GStringChunk *strings; // holds its own and those of its culprits
} AlertFinding;

// Arrays of them: one for each finding of `report` (which may be NULL), and one for each of its warnings and each kind
// of slowness that lasts.
GPtrArray *alert_findings_of_report(const Report *report, int64_t now_us);
GPtrArray *alert_findings_of_slowness(const Report *report, const SlowFindings *slow);
// What a test of the sinks says.
AlertFinding *alert_finding_of_test(void);
// Both count references.
AlertFinding *alert_finding_ref(AlertFinding *finding);
void alert_finding_unref(AlertFinding *finding);

// Whether it is about a job that runs on, only slowly or to no purpose.
bool alert_finding_is_advisory(const AlertFinding *finding);
// Whether it is worth waking somebody. A slow job and an error of the job's own are for its owner; but a hung job keeps
// its NPUs.
bool alert_finding_is_critical(const AlertFinding *finding);
// Whether it points to a device, a node or the network, which starting the job again does not mend.
bool alert_finding_blames_hardware(const AlertFinding *finding);
// Whether they share a culprit. A server includes its devices.
bool alert_findings_overlap(const AlertFinding *a, const AlertFinding *b);
bool alert_findings_blame_alike(const AlertFinding *a, const AlertFinding *b);
// Whether they differ in nothing but wording.
bool alert_findings_agree(const AlertFinding *a, const AlertFinding *b);
// Whether even the summary, the impact, the history and the first culprit's pid are the same.
bool alert_findings_read_alike(const AlertFinding *a, const AlertFinding *b);

// Adds the finding's members to an object, and reads them back.
void alert_finding_write(const AlertFinding *finding, cJSON *object);
AlertFinding *alert_finding_read(const cJSON *object);
