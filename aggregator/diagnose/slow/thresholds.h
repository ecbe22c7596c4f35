// The numbers in the rules for slow jobs. docs/slow-jobs.md describes the rules.
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct SlowThresholds {
    double clock_share; // of the rated clock, under which a busy NPU is slowed
    int clock_samples;
    int hot_c;
    double cpu_wait_share; // of the CPU time that a rank wants, spent waiting for it
    double cpu_use_share;  // of a rank's usual CPU use; for data that has no waiting times
    int cpu_samples;
    double pfc_share; // of received frames
    int pfc_samples;
} SlowThresholds;

#define SLOW_THRESHOLDS_DEFAULT                                                                                        \
    {                                                                                                                  \
        .clock_share = 0.99, .clock_samples = 4, .hot_c = 105, .cpu_wait_share = 0.3, .cpu_use_share = 0.5,            \
        .cpu_samples = 3, .pfc_share = 0.008, .pfc_samples = 4,                                                        \
    }

// The flags that change `thresholds`, all named --slow-*. Free the array with g_free.
GOptionEntry *slow_threshold_options(SlowThresholds *thresholds);
// The error names the flag whose value makes no sense.
bool slow_thresholds_check(const SlowThresholds *thresholds, GError **error);
