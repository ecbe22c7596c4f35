// The report's `Verdict` key: all that ascend-fd's keys have no place for. docs/report.md describes it.
#pragma once

#include "aggregator/diagnose/report.h"
#include "common/json.h"

cJSON *verdict_to_json(const Report *report);
