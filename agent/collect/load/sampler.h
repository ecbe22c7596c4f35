// Samples what each rank gets of the CPU: its use, its wait for a core, its cgroup's throttling and who took its cores.
#pragma once

#include <uv.h>

#include "agent/parse/origin.h"

typedef struct LoadSampler LoadSampler;

// The sink is called on the loop's thread.
LoadSampler *load_sampler_start(uv_loop_t *loop, double interval_s, EventSink sink);
void load_sampler_stop(LoadSampler *sampler);

// Samples a process until it is gone. Its events carry the job, process, pid, device and zone of `origin`; call again
// when those change. For an hccl_test program it also reports the largest size that it was told to try.
void load_sampler_watch(LoadSampler *sampler, int host_pid, const LogOrigin *origin);

typedef struct {
    int64_t periods, throttled_periods, throttled_us;
} Throttling;

// Reads a cpu.stat of either version of cgroups. False if no CPU limit applies.
bool throttling_read(const char *file, Throttling *throttling);
