// The parts of the table. Each takes its own key of the report's JSON, and bears with anything missing from it.
#pragma once

#include "aggregator/report/sheet.h"

// From `Verdict`: the opening sentences and the findings; then the job, its timeline and what is missing.
void table_verdict(Sheet *sheet, const cJSON *verdict);
void table_job(Sheet *sheet, const cJSON *verdict);

// From `Knowledge_Graph`.
void table_fault_events(Sheet *sheet, const cJSON *section);
// From `Node_Anomaly` or `Net_Congestion`.
void table_slow_job(Sheet *sheet, const cJSON *section);
