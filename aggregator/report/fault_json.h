// The fault events of a report, as JSON.
#pragma once

#include "aggregator/diagnose/report.h"
#include "common/json.h"

// The `Knowledge_Graph` object: ascend-fd's keys, plus each fault's `action` and, where faults form chains, the longest
// as `key_fault_propagation`. Without faults it lists NORMAL_OR_UNSUPPORTED alone.
// If `brief`, a fault's `event_attr` has only its first device.
cJSON *fault_events_to_json(const Report *report, bool brief);
