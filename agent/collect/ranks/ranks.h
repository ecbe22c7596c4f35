// Finds the node's ranks and follows each from its start, or its first log file, until it is gone and its logs are
// drained.
#pragma once

#include "agent/collect/load/sampler.h"
#include "agent/collect/logs/tails.h"

typedef struct Ranks Ranks;

// All borrowed.
typedef struct {
    Tails *tails;
    Spool *spool;
    LoadSampler *sampler;
    const char *node;
    GStrv plog_dirs;          // NULL for every root
    const char *host_log_dir; // NULL for none
} RanksContext;

// Takes up the ranks of the agent's last run too, whether they still run or not.
Ranks *ranks_new(uv_loop_t *loop, const RanksContext *context);
void ranks_free(Ranks *ranks);

// To be called a few times a second.
void ranks_poll(Ranks *ranks);
