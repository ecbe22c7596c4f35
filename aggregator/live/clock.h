// The time, as everything that runs on the loop reads it. Tests move a clock of their own.
#pragma once

#include <stdbool.h>

#include "common/walltime.h"

typedef struct {
    int64_t (*real_us)(void), (*monotonic_us)(void);
    int64_t (*cpu_us)(void); // of the calling thread
} Clock;

// For periodic work: true once the monotonic time `*due_us` has come, and then moves it on.
static inline bool clock_is_due(const Clock *clock, int64_t *due_us, int64_t every_us) {
    int64_t now_us = clock->monotonic_us();
    if (now_us < *due_us)
        return false;
    *due_us = now_us + every_us;
    return true;
}
