// Faults of one device or process. All but the last end in its exit.
#pragma once

#include "tests/sim/run.h"

void sim_ai_core_fails(SimRank *rank, int64_t at_us);
void sim_memory_runs_out(SimRank *rank, int64_t at_us);
// The seed chooses between a chip that stops answering and a multi-bit error in its HBM.
void sim_chip_fails(SimRank *rank, int64_t at_us);
// An allocation fails, and succeeds once the cache is freed.
void sim_allocator_recovers(SimRank *rank, int64_t at_us);
