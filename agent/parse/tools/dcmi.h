// What the answers and pushed events of libdcmi.so say about the devices.
#pragma once

#include "agent/parse/tools/tracker.h"

// Takes the time from the origin's `near_wall_us`. Returns whether the answer gave its reading, so that no tool need be
// run for it.
bool tool_tracker_add_dcmi(ToolTracker *tracker, const LogOrigin *origin, const DcmiAnswer *answer);
