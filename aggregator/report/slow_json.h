// The report's sections on slow jobs.
#pragma once

#include "aggregator/diagnose/slow/findings.h"
#include "common/json.h"

// Adds `Node_Anomaly` and `Net_Congestion` with ascend-fd's keys. Each entry of `fault_details` also has a `summary`
// sentence, which is all that a table needs to print, and `lasting`.
void slow_json_add(cJSON *report, const SlowFindings *findings);
