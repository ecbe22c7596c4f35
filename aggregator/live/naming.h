// Which job a process belongs to.
#pragma once

#include "aggregator/live/fleet.h"

// The job with an id that a user gave, begun if new.
FleetJob *naming_given_job(Fleet *fleet, const char *id, int64_t now_us);

// The job of the event's process. Begins, renames or merges jobs as the event requires.
FleetJob *naming_job_of(Fleet *fleet, FleetNode *node, const Fd__Event *event, int64_t now_us);

// The job that an event with an id but no process means: that of another user with the same id, if only
// that one is on the node.
FleetJob *naming_job_on(Fleet *fleet, FleetNode *node, const char *id, int64_t now_us);
