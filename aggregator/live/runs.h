// Jobs that are named after a rendezvous: torchrun's --rdzv-id, or the master's address and port. Several jobs may use
// one, in turn or side by side. Each is a run, made of a launch on each of its nodes (ProcessStart.launch).
//
// The first run has the rendezvous for its id, and a later one has RUN_MARK and its number after it.
#pragma once

#include "aggregator/live/fleet.h"

// The ranks of a run's latest attempt, and where they meet.
typedef struct Round Round;
void round_free(Round *round);

// Notes the first ProcessStart of each process of a job.
void runs_track(FleetJob *job, const Fd__Event *event);
// The run that a new launch belongs to, by the ProcessStart of its first process. Begun if there is none.
FleetJob *runs_job_of(Fleet *fleet, const char *rendezvous, FleetNode *node, const Fd__Event *event, int64_t now_us);
// For a later ProcessStart of a launch. When an elastic job restarts, a node that is new to it may be heard first, and
// look like a run of its own. Returns the job, merged with that run.
FleetJob *runs_gather(Fleet *fleet, FleetJob *job, FleetNode *node, const Fd__Event *event, int64_t now_us);

// The nodes of one job may know their master by different names, such as localhost and its address. Each name begins a
// run that lacks ranks, and a communicator that they share shows them to be one.
bool runs_lacks_ranks(const FleetJob *job);
// Whether two runs agree on port and world size, and each lacks the other's ranks.
bool runs_are_complementary(const FleetJob *a, const FleetJob *b);
// Whether the first keeps its id when two runs are merged.
bool runs_outranks(const FleetJob *a, const FleetJob *b);
