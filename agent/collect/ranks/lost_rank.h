// A rank that the aggregator waits for and the agent has no record of, as after the loss of its spool. All that is left
// of it is its id, as in Event.process.
#pragma once

#include "agent/collect/process/processes.h"
#include "common/event.h"

// NULL unless it still runs.
HostProcess *lost_rank_find(const Processes *processes, const char *id);
void lost_rank_presume_exit(const char *id, EventSink sink);
