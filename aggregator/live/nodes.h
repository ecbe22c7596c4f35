// Whether a node is heard, and how its clock stands.
#pragma once

#include "aggregator/live/fleet.h"

void nodes_load(Fleet *fleet, int64_t now_us);
// Notices silence, lets state lapse and forgets nodes that are long gone.
void nodes_tick(Fleet *fleet, int64_t now_us);
void nodes_free(FleetNode *node);

// The node of that name, added if new; NULL past LIMIT_NODES.
FleetNode *nodes_admit(Fleet *fleet, const char *name);
// Its agent is alive.
void nodes_hear(Fleet *fleet, FleetNode *node, const char *agent_version, int64_t now_us);
// The node's clock is `offset_us` behind ours, give or take `error_us`. A step of that clock while we are down
// gives its stored events of running jobs the wrong correction.
void nodes_measure_clock(Fleet *fleet, FleetNode *node, int64_t offset_us, int64_t error_us);
