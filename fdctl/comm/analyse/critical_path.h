// The chain of device work that decides how long a step takes on one rank.
#pragma once

#include "fdctl/comm/profile.h"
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

// The rank's Cells for the Operators in a set, each named after its operator: from the sub-tasks, or where there are
// none, from the picks that name it.
GArray *operator_cells(Profile *profile, ProfileRank *rank, GHashTable *operators);

// Leaves out every operator that is not on the rank's critical path, and cuts the matrices down to the rest.
bool keep_critical_path(Profile *profile, ProfileRank *rank, GError **error);
