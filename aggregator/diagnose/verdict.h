// From an attempt to its report.
#pragma once

#include "aggregator/diagnose/attempt/attempt.h"

// Applies the rules, ranks the faults and states the verdict. It only reads the attempt, which the report outlives.
// What is known of the job as a whole is left to the caller: its names, its other attempts and why it is slow.
Report *verdict_of_attempt(const Attempt *attempt);
