// Planting the answer. Each call that returns one opens the next attempt of the run's job.
#pragma once

#include "tests/sim/run.h"

// The culprits are the names of `one` and, unless it is NULL, `other`.
SimAnswer *sim_blame_both(const SimRun *run, const char *one, const char *other);
SimAnswer *sim_blame(const SimRank *rank);
SimAnswer *sim_blame_nobody(const SimRun *run, SimOutcome outcome);

// Without exits and ports, this set of places is right too.
void sim_logs_may_say(SimAnswer *answer, const char *places);
