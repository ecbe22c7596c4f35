// communication_bottleneck: for the longest operators of one rank, which rank came last, and what held it up.
#pragma once

#include "fdctl/comm/analyse/arrivals.h"
#include "fdctl/comm/read/timeline_read.h"

typedef struct {
    double slow_npu_happen;         // durations closer than this share of the longest count as equal
    double diff_waiting_time;       // ns by which a task must wait longer on the device than on the host to vote for it
    double start_ns_shifted;        // ns of lag below which two ranks are level
    double device_bound_proportion; // the share of votes above which the device is the cause
} Thresholds;

#define DEFAULT_THRESHOLDS ((Thresholds){0.05, 100000, 1000000, 0.5})
// Overrides the thresholds that a config.json names.
bool thresholds_read(Thresholds *thresholds, const char *path, GError **error);

typedef enum { BOUND_NONE, BOUND_UNKNOWN, BOUND_HOST, BOUND_DEVICE } Bound;

// The outcome of walking back through two ranks' activity until they were level.
typedef struct {
    const char *extra_name, *lag_name; // NULL if they never were
    int64_t extra_ns, lag_ns;          // the most by which an item took longer, and started later, on the slow rank
} ActivityLag;

typedef struct {
    TimedTask target;   // the operator on the rank that was asked about
    Arrival slow, fast; // the last to come, and the first
    Bound bound;        // BOUND_NONE if they came together
    ActivityLag lags[ACTIVITY_KINDS];
    const char *held_in; // if the slow rank only passed on a delay: the earlier operator in which it lost the time
} Bottleneck;

// One Bottleneck for each of the `count` longest operators of `rank` in a step or in EVERY_STEP, longest first.
GArray *bottleneck_find(Profile *profile, ProfileRank *rank, int step, guint count, const Thresholds *thresholds);
// Fills in the lags for `slow` and `fast`, and the bound if that is BOUND_UNKNOWN.
void bottleneck_explain(Profile *profile, Bottleneck *bottleneck, const Thresholds *thresholds);

// "host", "device", or NULL.
const char *bound_name(Bound bound);
// The lag that names the operation to blame, or NULL.
const ActivityLag *bottleneck_culprit(const Bottleneck *bottleneck);
// The side on which the culprit lies, else the bound.
Bound bottleneck_cause(const Bottleneck *bottleneck);
// The Reason column, in msprof-analyze's words.
char *bottleneck_reason(const Bottleneck *bottleneck);
