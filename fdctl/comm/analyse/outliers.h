// slow_rank and slow_link: statistical outliers among the durations of collectives.
#pragma once

#include "fdctl/comm/analyse/arrivals.h"
#include "fdctl/comm/statistics.h"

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
