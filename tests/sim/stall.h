// How one stopped rank stops the job, and what the ranks log when their tasks fail.
// A training step runs one collective in each of a rank's communicators: TP, PP, DP, then the world.
#pragma once

#include "tests/sim/run.h"

// The step that begins at `since_us` cannot complete. A rank takes no part in it if it is `stopped` or has an end
// already; one that is `blocked_in` a communicator waits there; every other blocks in its first communicator that is
// broken or lacks a member. The blocked ranks time out and exit, unless the timeout is 0.
void sim_stall(SimRun *run, int64_t since_us);

// Blocked hosts complain every three minutes, until `until_us`.
void sim_hosts_report_waiting(SimRun *run, int64_t since_us, int64_t until_us);

const char *sim_operator(const SimGroup *group);

// Each logs a block of task errors, after which the rank exits.
void sim_time_out(SimRank *rank, const SimGroup *group, int64_t since_us);
void sim_abort_wait(SimRank *rank, const SimGroup *group, int64_t at_us);
void sim_fail_copy(SimRank *rank, const SimRank *mate, int64_t at_us);
