// Hands a command's output to the readers of that tool. Those of lspci, msnpureport, pip and the node's files are here.
#pragma once

#include "agent/parse/tools/tracker.h"

// An answer that is an error, or to an unknown command, changes nothing unless it shows a fault in itself.
// A refusal is a gap, which lasts until the same command is answered.
void tool_tracker_add(ToolTracker *tracker, const ToolAnswer *answer);
