// What the loop knows of a running job's progress between verdicts, and what it has asked the job's agents.
#pragma once

#include "aggregator/diagnose/progress/pace.h"
#include "aggregator/live/device_work.h"
#include "proto/wire.pb-c.h"

typedef struct {
    int64_t id; // 0 if none was made
    int64_t span_us;
} AgentRequest;

enum { REQUEST_KINDS = FD__REQUEST__KIND__CHECK_DEVICES + 1 };

typedef struct {
    Pace *pace;
    DeviceWork *devices;
    int64_t stepped_us; // as of the last Progress
    int64_t interrupted_us;

    Fd__Stall stall; // as it was last written; its `since_us` is 0 unless it is open
    int64_t stall_written_us;

    AgentRequest requests[REQUEST_KINDS]; // the latest of each kind
    // Of samples that nobody asked for.
    unsigned rounds_in_slowdown;
    int64_t sampled_step_us, samples_booked_until_us;
} JobProgress;

JobProgress *job_progress_new(void);
void job_progress_free(JobProgress *progress);
// Takes any event of the job, new or stored.
void job_progress_add(JobProgress *progress, const Fd__Event *event);
// A rank started or ended then.
void job_progress_interrupt(JobProgress *progress, int64_t time_us);
