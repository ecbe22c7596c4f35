// Estimates how far each node's clock, with its time zone, is from the others.
#pragma once

#include "aggregator/diagnose/events/job_events.h"

// What the runs that have been evicted showed of the clocks.
typedef struct PastClocks PastClocks;

PastClocks *past_clocks_new(void);
void past_clocks_free(PastClocks *past);

// Sets each node's skew from the moment at which the members of a communicator all became ready. Returns whether the
// evicted attempts were diagnosed with the same clocks. `past` may be NULL.
bool clocks_estimate(const PastClocks *past, JobEvents *events, const GPtrArray *runs);
// Keeps what those of the runs that were just evicted showed, so that the estimate stays the same without them. `runs`
// are those of the last estimate.
void clocks_remember(PastClocks *past, const JobEvents *events, const GPtrArray *runs);
