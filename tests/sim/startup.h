// How a job starts: settings, the making of communicators, and the ways in which that fails.
#pragma once

#include "tests/sim/run.h"

// Every rank logs its start and its settings.
void sim_start_processes(SimRun *run);
// The same, and then all communicators are made.
void sim_start_training(SimRun *run);

// A member begins to create the world communicator from root info.
void sim_enter_world(SimRank *rank, int64_t at_us);
// The root gives up on the ranks that are `stopped`. All others entered on time, and fail with it.
void sim_negotiation_times_out(SimRun *run);
// A member that entered at `entered_us` never reaches the root.
void sim_root_unreachable(SimRank *rank, int64_t entered_us);
// All ranks meet, find that the TLS switch is off on `odd` alone, and fail (G3).
void sim_tls_check_fails(SimRank *odd);

// Local errors: the rank logs one and exits.
void sim_bad_setting(SimRank *rank, int64_t at_us);
void sim_root_port_taken(SimRank *root, int64_t at_us);

// The rank destroys its communicators and exits.
void sim_shut_down(SimRank *rank, int64_t at_us, int status);
