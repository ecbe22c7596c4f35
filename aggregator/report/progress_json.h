// A job's steps, stacks and samples as JSON; docs/report.md describes it. Each gives null for what is not known.
#pragma once

#include "aggregator/diagnose/report.h"
#include "common/json.h"

// Without its warnings.
cJSON *progress_to_json(const ReportProgress *progress);
cJSON *stacks_to_json(const Report *report);
cJSON *samples_to_json(const Report *report);
// StackFrame; may be NULL.
cJSON *stack_to_json(const GArray *stack);
cJSON *place_to_json(const Place *place);
