// What one verdict says about one fault, in a form that outlives the report. Pure.
#pragma once

#include "aggregator/diagnose/report.h"
#include "aggregator/diagnose/slow/findings.h"
#include "common/json.h"

#define REASON_SLOW "slow"

typedef struct {
    char *name;
    char *node;    // NULL if unknown
    int device;    // -1 if unknown or the whole server
    int rank, pid; // -1 if unknown
} Culprit;

typedef struct {
    VerdictState state;
    Action action;
    Blame blame;
    int rank;     // as in a Finding
    char *reason; // a Finding's, or REASON_SLOW
    char *code;   // may be empty, as may the four below
    char *summary, *advice, *evidence, *evidence_file;
    GArray *culprits; // Culprit: the first 256
    int64_t since_us;
    int64_t latest_us; // of its evidence; 0 if unknown
    bool tentative;    // may keep an incident open, but neither opens nor changes one
} Claim;

// Claim arrays: one claim for each finding of `report` (which may be NULL), and one for each kind of slowness that
// lasts.
GPtrArray *claims_of_report(const Report *report, int64_t now_us);
GPtrArray *claims_of_slowness(const SlowFindings *slow);
// What a test of the sinks says.
Claim *claim_of_test(void);
// Both count references.
Claim *claim_ref(Claim *claim);
void claim_unref(Claim *claim);

bool claim_is_slow(const Claim *claim);
// Whether it points to a device, a node or the network, which starting the job again does not mend.
bool claim_blames_hardware(const Claim *claim);
// Whether they share a culprit. A server includes its devices.
bool claims_overlap(const Claim *a, const Claim *b);
bool claims_blame_alike(const Claim *a, const Claim *b);
// Whether they differ in nothing but wording.
bool claims_agree(const Claim *a, const Claim *b);
// Whether even the summary and the first culprit's pid are the same.
bool claims_read_alike(const Claim *a, const Claim *b);

// Adds the claim's members to an object, and reads them back.
void claim_write(const Claim *claim, cJSON *object);
Claim *claim_read(const cJSON *object);
