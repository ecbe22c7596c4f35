// The chain of device work that decides how long a step takes on one rank.
#pragma once

#include "fdctl/comm/timeline.h"

enum { CRITICAL_OPERATORS = 5 };

typedef struct {
    const CommOp *op;
    int64_t serial_ns; // the part of its duration during which nothing else ran
} CriticalOp;

// For each step, the CRITICAL_OPERATORS collectives on the chain that have the most serial time, most first.
GArray *critical_path(const Timeline *timeline);

// The same as Operators of the profile, from the rank's files. NULL if they hold no kernels.
GPtrArray *critical_operators(Profile *profile, ProfileRank *rank);
