// Takes each event to the jobs that it concerns.
#pragma once

#include "aggregator/live/fleet.h"

void route_event(Fleet *fleet, FleetNode *node, const Fd__Event *event, int64_t now_us);

// Collected logs of a finished job. route_end_replay closes the node's part and returns the job.
void route_replayed(Fleet *fleet, FleetNode *node, const char *job_id, const Fd__Event *event, int64_t now_us);
FleetJob *route_end_replay(Fleet *fleet, FleetNode *node, const char *job_id, int64_t now_us);
