// Jobs that are named after a rendezvous: torchrun's --rdzv-id, or the master's address and port. Several jobs may use
// one, in turn or side by side. Each is a run, made of a launch on each of its nodes (ProcessStart.launch).
// The first run has the rendezvous for its id, and a later one has RUN_MARK and its number after it.
//
// A round is the ranks of a run's latest attempt, and where they meet. Below, `start` is a ProcessStart event, and a
// round may be NULL for a run of which no launch is known.
#pragma once

#include "common/event.h"

typedef struct Round Round;

// Notes the first ProcessStart of a process. Makes the round, or replaces it if the process begins the next.
void round_add(Round **round, const Fd__Event *start);
void round_free(Round *round);

// Whether a launcher has started a rank that the round already has.
bool round_is_ended_by(const Round *round, const Fd__Event *start);
// Whether it lacks the process's rank, and the process can reach its master.
bool round_admits(const Round *round, const Fd__Event *start);
// How far apart they began.
int64_t round_distance_us(const Round *round, const Fd__Event *start);
bool round_meets_on_loopback(const Round *round);

// The nodes of one job may know their master by different names, such as localhost and its address. Each name begins a
// run that lacks ranks, and a communicator that they share shows them to be one.
bool round_lacks_ranks(const Round *round);
// Whether two agree on port and world size, and each lacks the other's ranks.
bool rounds_are_complementary(const Round *a, const Round *b);

// By the environment in a ProcessStart; 0 if unknown.
int64_t start_world_size(const Fd__Event *start);
