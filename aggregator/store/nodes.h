// The nodes on record, and the recent past of each device's RoCE port, whether or not a job had it.
#pragma once

#include "aggregator/store/store.h"
#include "common/event.h"

enum { MOST_NODE_DEVICES = 64, LINK_CHANGES_KEPT = 200, PFC_PERIOD_S = 300, PFC_PERIODS_KEPT = 144 };

// For sets of a node's devices; 0 for a number that no device has.
static inline uint64_t device_bit(int64_t device) {
    return device >= 0 && device < MOST_NODE_DEVICES ? UINT64_C(1) << device : 0;
}

typedef struct {
    int64_t key;
    char *name;
    char *agent_version;
    int64_t heard_us;        // 0 for a node known from replays alone
    int64_t clock_offset_us; // added to the times of its events
    bool silent;
} NodeRecord;

void store_save_node(Store *store, const NodeRecord *node);
void store_delete_node(Store *store, int64_t key);
// In the order in which they became known. The record is borrowed.
void store_each_node(Store *store, void (*visit)(const NodeRecord *node, void *user), void *user);

// Records a change of the link or a sample of its traffic, and ignores any other event.
void store_note_port(Store *store, int64_t node, const Fd__Event *event);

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
