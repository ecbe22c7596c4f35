// The recent past of each device's RoCE port, whether or not a job had it. Both records are of bounded size.
#pragma once

#include "aggregator/store/store.h"

enum { LINK_CHANGES_KEPT = 200, PFC_PERIOD_S = 300, PFC_PERIODS_KEPT = 144 };

// Records a change of the link or a sample of its traffic, and ignores any other event.
void store_note_port(Store *store, const NodeRecord *node, const Fd__Event *event);

typedef struct {
    int64_t node; // its key
    int64_t device;
} PortId;

typedef struct {
    int64_t serial, time_us;
    bool up;
} LinkChange;

// Those with a serial below `before`, the last to arrive first.
void store_list_link_changes(Store *store, PortId port, int64_t before, int64_t limit,
                             void (*visit)(const LinkChange *change, void *user), void *user);

// Pause frames as a share of the frames received.
typedef struct {
    int64_t start_us, samples;
    double mean, peak;
} PfcPeriod;

// The periods with traffic among the PFC_PERIODS_KEPT that end with the port's latest, the oldest first.
void store_list_pfc_periods(Store *store, PortId port, void (*visit)(const PfcPeriod *period, void *user), void *user);
