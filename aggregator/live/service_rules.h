// What a device's failures say about its fitness for service. Pure. docs/fleet.md outlines the rules.
#pragma once

#include "aggregator/store/failures.h"
#include "aggregator/store/service.h"

typedef struct {
    Service service;
    const DeviceFailure *cause;      // NULL if it is in service
    const char *reason;              // a phrase; empty if it is in service
    int64_t evidence_us, recheck_us; // as in a DeviceRecord
    bool is_repeat_offender;
} ServiceVerdict;

// `failures` (DeviceFailure) are those that count against one card, the newest first. The reason is made in `pool`.
ServiceVerdict service_judge(const GArray *failures, int64_t released_us, int64_t now_us, Pool *pool);
