// Finds the process that takes a rank's cores, by comparing two samples of every process of the node.
#pragma once

#include "agent/collect/process/process.h"

typedef struct {
    int pid;
    ProcessStat stat;
    int64_t used_us; // between the last two samples
} CpuCompetitor;

// Zeroed before the first sample.
typedef struct {
    GHashTable *by_pid; // CpuCompetitor
    int64_t sampled_us, interval_us;
} CpuCompetitors;

// Reads the times of all processes, which is too costly to do while no rank waits.
void cpu_competitors_sample(CpuCompetitors *competitors);
void cpu_competitors_clear(CpuCompetitors *competitors);

// The process that used most CPU between the last two samples, on a core that `pid` may run on. Other ranks, the keys
// of `ranks`, are skipped: they are meant to be busy. NULL if nobody used enough to matter.
const CpuCompetitor *cpu_competitors_find(const CpuCompetitors *competitors, int pid, GHashTable *ranks);
