// The report's `Verdict` key: all that ascend-fd's keys have no place for. docs/report.md describes it.
#pragma once

#include "aggregator/diagnose/report.h"
#include "common/json.h"

// A brief one leaves out the list of all processes.
cJSON *verdict_to_json(const Report *report, bool brief);
