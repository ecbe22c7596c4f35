// Who vouches for a report. Any user can print a line that looks like a hardware fault, so whoever acts on a finding
// must know whether the driver said it too, and whose logs it is from.
#pragma once

#include "aggregator/diagnose/attempt/attempt.h"

// Fills in the report's `alarms` and `log_writer`, if it has a finding.
void provenance_add(Report *report, const Attempt *attempt);
