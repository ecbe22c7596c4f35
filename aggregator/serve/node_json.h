// A node as the API gives it.
#pragma once

#include "aggregator/live/fleet.h"
#include "common/json.h"

cJSON *node_json(Store *store, const FleetNode *node);
// Only what changes when a state does.
cJSON *brief_node_json(const FleetNode *node);
// The failures of each card that it has held, and the periods in which it was not in service.
cJSON *node_history_json(Store *store, const FleetNode *node);
