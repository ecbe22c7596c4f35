// How each device of a node stands just now.
#pragma once

#include "aggregator/live/fleet.h"

enum { MOST_NODE_DEVICES = 64 };

typedef struct {
    bool known;
    const FleetJob *job; // that runs on it, or NULL
    bool has_port, port_up;
    int64_t port_since_us;
    const Finding *finding; // the strongest against it, or NULL
} DeviceView;

typedef struct {
    const Finding *finding; // against the whole server
    DeviceView devices[MOST_NODE_DEVICES];
} NodeView;

// From the latest verdicts on the node's running jobs and idle devices. Valid until the fleet or a verdict changes.
NodeView node_view(const FleetNode *node);

// "faulty", "suspected", "port-down", "busy" or "idle".
const char *device_state_name(const DeviceView *device);

// Whether a finding counts against its devices: it is firm, and is not about the job's own code or settings.
bool finding_blames(const Finding *finding);
