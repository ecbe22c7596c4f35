// What a failure cost the rest of the job: who waited, for how long, and how many NPUs stood idle.
#pragma once

#include "aggregator/diagnose/attempt/attempt.h"
#include "aggregator/diagnose/report.h"

// Call it once the report has its findings and its state.
void impact_add(Report *report, const Attempt *attempt);
