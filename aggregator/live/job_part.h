// The processes of one job on one node: which there are, which have gone, and how many events each may have.
#pragma once

#include "aggregator/live/fleet.h"

// Added if new.
JobPart *job_part_of(FleetJob *job, FleetNode *node);
void job_part_free(JobPart *part);

// Whether the limits leave room for the event, which then counts against them.
bool job_part_admit(JobPart *part, const Fd__Event *event, int64_t now_us);
// Notes what an event says about its process, which is added if new. Returns whether the process began to live.
bool job_part_track(JobPart *part, const Fd__Event *event, int64_t now_us);
void job_part_close_process(JobPart *part, FleetProcess *process, int64_t now_us);
// Frees the processes whose exit arrived before that time.
void job_part_forget_exited(JobPart *part, int64_t before_us, int64_t now_us);
