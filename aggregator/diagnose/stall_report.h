// The parts of a report that show a stall and the ranks' stacks.
#pragma once

#include "aggregator/diagnose/progress/stall.h"

// Adds the ranks, grouped by stack: those of the attempt's stall, else those that somebody has just asked for.
void stack_groups_add(Report *report, const Attempt *attempt, const StackState *state);
// Once the report has its state: tells of a pause in its summary, and adds who waits in a hang to its waiting graph
// and its impact.
void stall_report_add(Report *report, const Attempt *attempt);
