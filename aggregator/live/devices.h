// How each device of a node stands just now.
#pragma once

#include "aggregator/live/service.h"

typedef struct {
    bool known;
    const FleetJob *job; // that runs on it, or NULL
    bool has_port, port_up;
    int64_t port_since_us;
    const Finding *finding; // the strongest against it, or NULL
    ServiceState service;
} DeviceStatus;

typedef struct {
    const Finding *finding; // against the whole server
    DeviceStatus devices[MOST_NODE_DEVICES];
} NodeStatus;

// From the life cycle, and the latest verdicts on the node's running jobs and idle devices. Valid until the fleet or a
// verdict changes.
NodeStatus node_status(const FleetNode *node);

// One bit for each that is `known` in it, at a fraction of the cost.
uint64_t node_known_devices(const FleetNode *node);
// Whether the record says that the card or the server is unwell. Of a port, its present state says more.
bool record_shows_fault(const DeviceRecord *record);
// "faulty", "suspected", "port-down", "busy" or "idle".
const char *device_state_name(const DeviceStatus *device);
