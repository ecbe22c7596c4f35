// A rank's timeline from its text exports: the kernels' CSV files and the trace.
#pragma once

#include "fdctl/comm/timeline.h"

void timeline_read_text(Profile *profile, ProfileRank *rank, bool with_subtasks, Timeline *timeline);

// Reads a plain decimal without losing the digits that a double cannot hold. Negative for any other text.
int64_t microseconds_as_ns(const char *text);
