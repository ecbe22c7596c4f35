// Which run of a rendezvous a launch belongs to. rendezvous.h explains the words.
#pragma once

#include "aggregator/live/fleet.h"

// The run that a new launch belongs to, by the ProcessStart of its first process. Begun if there is none.
FleetJob *runs_job_of(Fleet *fleet, const char *rendezvous, FleetNode *node, const Fd__Event *event, int64_t now_us);
// For a later ProcessStart of a launch. When an elastic job restarts, a node that is new to it may be heard first, and
// look like a run of its own. Returns the job, merged with that run.
FleetJob *runs_gather(Fleet *fleet, FleetJob *job, FleetNode *node, const Fd__Event *event, int64_t now_us);
