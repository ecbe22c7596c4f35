// Operators matched across ranks, with the exact times of the timeline databases.
#pragma once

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
