// Finding the ranks of a capture: PyTorch, MindSpore and PROF_* folders.
#pragma once

#include "fdctl/comm/profile.h"

// The ProfileRanks in or below `folder`, by id, with their files named but not read. Of two captures of a rank the
// later one is kept. The caller owns the array and the ranks.
GPtrArray *discover_ranks(Profile *profile, const char *folder);
