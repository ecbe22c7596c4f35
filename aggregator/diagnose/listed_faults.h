// Which of an attempt's faults its report lists, once the findings stand.
#pragma once

#include "aggregator/diagnose/rules/precedence.h"

// A new array of FaultHit. Errors that stopped nothing are left out, and become notes of the report.
GArray *faults_of_report(Report *report, const Attempt *attempt, const Findings *findings);

// Marks the report's faults that showed only after the job had ended cleanly. `hits` are those from above.
void mark_faults_after_end(Report *report, const Attempt *attempt, const GArray *hits);
