// The rules of the verdict, and how they add findings and checks to it.
#pragma once

#include "common/json.h"
#include "fdctl/comm/analyse/bottleneck.h"
#include "fdctl/comm/matrix.h"
#include "fdctl/comm/traffic.h"

// A rank is blamed only for a loss of at least this share of the captured time.
#define NOTABLE_SHARE 0.05

typedef enum { SLOW_CARD, SLOW_TRANSMISSION, UNEVEN_STAGES } CommProblem;

typedef struct {
    const char *name, *heading; // in JSON; in the summary, as a message
} ProblemName;
extern const ProblemName problem_names[];

typedef struct {
    CommProblem problem;
    double cost_ms;
    cJSON *json;
} CommFinding;

typedef struct {
    Profile *profile;
    Pool *pool; // the profile's, which holds the phrases
    const Reference *reference;
    const Thresholds *thresholds;
    double captured_ms;
    double stalled_ms;          // the part of it that went to retransmissions, which must not hide other faults
    GArray *unread;             // see coverage_unread_ranks
    GHashTable *waited_outside; // the Operators in which every rank that was read waited for one that was not
    GArray *findings;
    cJSON *checks;
} CommVerdict;

// The least loss that is worth a finding: a share of the time that the capture would take without stalls.
double comm_threshold_ms(const CommVerdict *verdict, double share);
bool comm_has_problem(const CommVerdict *verdict, CommProblem problem);

// Adds a finding, whose action and text are phrases. Returns its JSON, whose lists of ranks and links are still empty.
cJSON *comm_add_finding(CommVerdict *verdict, CommProblem problem, const char *kind, double cost_ms, const char *action,
                        const char *text);
void comm_blame_rank(cJSON *finding, int rank);
void comm_blame_link(cJSON *finding, const MatrixEdge *edge);
// These say where a finding shows. A related rank is one that its text names without blaming it.
void comm_name_related_rank(cJSON *finding, int rank);
void comm_name_operator(cJSON *finding, const Operator *op);
void comm_name_link_type(cJSON *finding, LinkType link);

typedef enum { CHECK_CLEAR, CHECK_FOUND, CHECK_UNKNOWN } CommCheckStatus;
// Adds the outcome of a check, and returns its JSON. `action` is shown only for CHECK_FOUND.
cJSON *comm_add_check(CommVerdict *verdict, const char *name, CommCheckStatus status, const char *action,
                      const char *text);

// The rules, in the order in which they must run.
void find_retransmissions(CommVerdict *verdict);
void find_slow_links(CommVerdict *verdict);
void find_outside_waits(CommVerdict *verdict);
void find_late_ranks(CommVerdict *verdict);
void find_missing_ranks(CommVerdict *verdict);
void check_correlation(CommVerdict *verdict);
void find_uneven_stages(CommVerdict *verdict);
void check_transfers(CommVerdict *verdict);
void find_slow_fabric(CommVerdict *verdict);
void check_profiling_overhead(CommVerdict *verdict);

// Reports a rank that keeps the others waiting. `evidence` is the sentence after the one that names it.
cJSON *report_slow_rank(CommVerdict *verdict, const ProfileRank *rank, Bound bound, double cost_ms,
                        const char *evidence);
// Whether the rank's step times put a loss of this size on its host or on its device.
Bound bound_from_step_times(const Profile *profile, const ProfileRank *rank, double cost_ms);
