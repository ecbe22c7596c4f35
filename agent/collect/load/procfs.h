// What /proc and the cgroup tree tell about a process's CPU time.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "agent/collect/process/process.h"

// Each thread's time on a run queue so far, in microseconds (int64_t), by thread id. Empty if the kernel keeps none.
GHashTable *procfs_thread_waits(int pid);

typedef struct {
    int64_t periods, throttled_periods, throttled_us;
} Throttling;

// The cpu.stat of the nearest cgroup at or above the process's that has a CPU limit; NULL if none has.
char *procfs_throttling_file(int pid);
bool procfs_throttling(const char *file, Throttling *throttling);
