// What the rules of the verdict share.
#pragma once

#include "fdctl/comm/matrix.h"
#include "fdctl/comm/verdict/verdict.h"

// A rank is blamed only for a loss of at least this share of the captured time.
#define NOTABLE_SHARE 0.05

typedef enum { SLOW_CARD, SLOW_TRANSMISSION, UNEVEN_STAGES } Problem;

typedef struct {
    Problem problem;
    double cost_ms;
    cJSON *json;
} Finding;

typedef struct {
    Profile *profile;
    const Reference *reference;
    const Thresholds *thresholds;
    double captured_ms;
    double stalled_ms;        // the part of it that went to retransmissions, which must not hide other faults
    GHashTable *held_outside; // Operators in which every captured rank waited for one that was not
    GArray *findings;
    cJSON *checks;
} Inquiry;

// The least loss that is worth a finding: a share of the time that the capture would take without stalls.
double inquiry_threshold_ms(const Inquiry *inquiry, double share);
bool inquiry_has(const Inquiry *inquiry, Problem problem);

// Adds a finding. Returns its JSON, in which "ranks" and "links" are still empty.
cJSON *inquiry_report(Inquiry *inquiry, Problem problem, const char *kind, double cost_ms, const char *action,
                      const char *format, ...) G_GNUC_PRINTF(6, 7);
void finding_add_rank(cJSON *finding, int rank);
void finding_add_link(cJSON *finding, const Edge *edge);

typedef enum { CHECK_CLEAR, CHECK_FOUND, CHECK_UNKNOWN } CheckStatus;
// Adds the outcome of a check, and returns its JSON. `action` is shown only for CHECK_FOUND.
cJSON *inquiry_check(Inquiry *inquiry, const char *name, CheckStatus status, const char *action, const char *format,
                     ...) G_GNUC_PRINTF(5, 6);

// The rules, in the order in which they must run.
void find_retransmissions(Inquiry *inquiry);
void find_slow_links(Inquiry *inquiry);
void find_missing_ranks(Inquiry *inquiry);
void find_late_ranks(Inquiry *inquiry);
void check_correlation(Inquiry *inquiry);
void find_uneven_stages(Inquiry *inquiry);
void check_transfers(Inquiry *inquiry);
void find_slow_fabric(Inquiry *inquiry);
void check_profiling_overhead(Inquiry *inquiry);

// Reports a rank that keeps the others waiting. `evidence` completes the sentence that begins with its name.
cJSON *report_slow_rank(Inquiry *inquiry, const Rank *rank, Bound bound, double cost_ms, const char *evidence);
// Whether the rank's step times put a loss of this size on its host or on its device.
Bound bound_from_step_times(const Profile *profile, const Rank *rank, double cost_ms);
// What to try about a slow wire.
const char *link_remedy(Link link);
// Whether the cell's time is long enough to hold a retransmission.
bool cell_holds_stall(const Cell *cell);
