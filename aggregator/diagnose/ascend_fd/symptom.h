// ascend-fd's code for the situation that the logs show. It is derived once the findings stand, and decides nothing.
#pragma once

#include "aggregator/diagnose/rules/precedence.h"

// Sets the report's `symptom_code` and `symptom`. `culprit` is a device of the first finding, and `first_to_err` the
// device with the first error line; either may be NULL.
void symptom_state(Report *report, const Attempt *attempt, const Findings *findings, const Device *culprit,
                   const Device *first_to_err);
