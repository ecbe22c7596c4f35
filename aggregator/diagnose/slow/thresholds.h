// The numbers in the rules for slow jobs. Each count of samples is of samples in a row.
//
// The clock's samples and temperature are ascend-fd's. The shares of CPU use and of PFC pauses were chosen on the
// labelled data of Ascend/mind-cluster, which is from one cluster, so expect them to do less well elsewhere. There is
// no labelled data for clocks or for waits on a run queue.
//
// Healthy ports receive pauses too, at a share of about 0.001, and nine in ten congested ones lie between 0.0086 and
// 0.13. Those are means of whole runs: a window of a minute is noisier, by an amount that has not been measured.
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
