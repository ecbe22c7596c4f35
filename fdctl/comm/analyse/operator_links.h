// The links of single operators, which the profiler's matrix has for only a few picks.
#pragma once

#include "fdctl/comm/profile.h"

// The rank's Cells for the Operators in a set, each named after its operator: from the sub-tasks, or where there are
// none, from the picks that name it.
GArray *operator_cells(Profile *profile, ProfileRank *rank, GHashTable *operators);

// Leaves out every operator that is not on the rank's critical path, and cuts the matrices down to the rest.
bool keep_critical_path(Profile *profile, ProfileRank *rank, GError **error);
