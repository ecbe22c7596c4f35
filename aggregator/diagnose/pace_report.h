// The parts of a report that show how fast a job goes, and why it has become slower.
#pragma once

#include "aggregator/diagnose/progress/answer_round.h"
#include "aggregator/diagnose/progress/pace.h"

// Whether the report would give reasons for slowness, and so wants `causes`.
bool pace_report_wants_causes(const Attempt *attempt, const PaceView *pace, const StackState *state);
// Adds the steps, the samples and the warnings. `causes` may be NULL.
void pace_report_add(Report *report, const Attempt *attempt, const PaceView *pace, const StackState *state,
                     const SlowFindings *causes);
