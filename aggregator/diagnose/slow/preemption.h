// Ranks that get less CPU than they want. Where waiting times are known they decide, since a rank whose use falls may
// only be waiting for a peer. Collected files have nothing but the use.
#pragma once

#include "aggregator/diagnose/slow/series.h"

typedef struct {
    int pid;
    SlowSeries use, wait;
} SlowRank;

void preemption_add(SlowRank *rank, const Fd__Event *event);
// `node_ranks` holds all the node's SlowRank as values.
void preemption_diagnose(const SlowQuery *query, GHashTable *node_ranks);
