// The summaries of one node, and the rules that fill and judge them.
#pragma once

#include "aggregator/diagnose/slow/series.h"

typedef struct {
    int id;
    int rated_mhz; // the highest seen; 0 if none
    Series clock, pfc;
    char *switch_name, *switch_port;
} SlowDevice;

typedef struct {
    int pid;
    Series use, wait;
} SlowRank;

// One run of the rules over one node.
typedef struct {
    const SlowScope *scope;
    const SlowThresholds *thresholds;
    const char *node;
    SlowFindings *result;
} Judging;

void clock_add(SlowDevice *device, const Fd__Event *event);
void clock_judge(const Judging *judging, const SlowDevice *device);

void congestion_add(SlowDevice *device, const Fd__Event *event);
void congestion_judge(const Judging *judging, const SlowDevice *device);

void preemption_add(SlowRank *rank, const Fd__Event *event);
// `node_ranks` holds all the node's SlowRank as values.
void preemption_judge(const Judging *judging, GHashTable *node_ranks);
