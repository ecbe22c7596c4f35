// Operators matched across ranks, with the exact times of the timeline databases, and the statistical outliers among
// them, for slow_rank and slow_link.
#pragma once

#include "fdctl/comm/statistics.h"
#include "fdctl/comm/timeline.h"

// One rank's part in an operator.
typedef struct {
    ProfileRank *rank;
    CommOp op;
} Arrival;

// Returns an array with one GArray of Arrivals, by rank, for each operator. A name that comes back within a group is
// matched by its turn. `step` and `names` are those of timeline_read_operators.
GPtrArray *arrivals_read(Profile *profile, int step, const char *names);

int64_t arrival_duration_ns(const Arrival *arrival);
// The ranks come at different times and finish together, so the shortest came last and the longest first.
const Arrival *arrivals_shortest(const GArray *arrivals);
const Arrival *arrivals_longest(const GArray *arrivals);

// An operator that one rank joined far later than the others.
typedef struct {
    const Arrival *late;
    Statistics duration_ns; // over the ranks
} SlowOp;

// Operators of one type, size and number of ranks, of which some took far more or less time than the rest.
typedef struct {
    GPtrArray *operators;   // their GArrays of Arrivals
    Statistics transmit_ns; // over operators and ranks
    double offset_ratio;    // how many standard deviations the furthest lies from the mean
    const Arrival *longest, *shortest;
} SlowBucket;

// Both take what arrivals_read returns, and point into it.
GArray *outliers_slow_ops(const GPtrArray *operators);
// At most `count`, the furthest first.
GArray *outliers_slow_buckets(const GPtrArray *operators, guint count);

// Whether the smallest of a sorted sample of 4 to 100 values is an outlier by Dixon's Q test at 99.5%.
bool dixon_rejects_smallest(const GArray *sorted);
