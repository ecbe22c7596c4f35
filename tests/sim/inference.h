// What MindIE logs about the KV-cache links between inference instances.
#pragma once

#include "tests/sim/run.h"

// Starts one instance of the simulation's job on `count` servers from `first`.
SimRun *sim_start_instance(Sim *sim, int first, int count);

void sim_kv_link_fails(SimRank *rank, const SimRank *target, int64_t at_us);
void sim_kv_pull_fails(SimRank *rank, const SimRank *target, int64_t at_us);
