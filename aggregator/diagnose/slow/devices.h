// A busy NPU that runs under its rated clock, and a port whose switch keeps asking it to pause.
#pragma once

#include "aggregator/diagnose/slow/series.h"

typedef struct {
    int id;
    int rated_mhz; // the highest seen; 0 if none
    SlowSeries clock, pfc;
    char *switch_name, *switch_port;
} SlowDevice;

void clock_add(SlowDevice *device, const Fd__Event *event);
void clock_diagnose(const SlowQuery *query, const SlowDevice *device);

// `share` is of pause frames; see slow_pfc_share.
void congestion_add(SlowDevice *device, const Fd__Event *event, double share);
void congestion_diagnose(const SlowQuery *query, const SlowDevice *device);
