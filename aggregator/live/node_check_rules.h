// What an agent's look at its node means. A fault is what would stop the next job; the rest is at most a warning.
#pragma once

#include "aggregator/live/node_check_result.h"
#include "common/catalog/catalog.h"

typedef struct {
    const char *node;
    const Fd__NodeCheck *answer;
    const Catalog *catalog;
    int64_t settle_us;    // see NODE_CHECK_SETTLE_US
    uint64_t once_listed; // the devices that the node has ever had, by check_device_bit
    // How long ago the job with that id was declared to be over; negative if it was not.
    int64_t (*job_ended_ago_us)(const char *job, void *user);
    void *user;
} CheckQuestion;

enum { CHECKED_DEVICES = 64 };

// 0 for a number that no device has.
static inline uint64_t check_device_bit(int64_t device) {
    return device >= 0 && device < CHECKED_DEVICES ? UINT64_C(1) << device : 0;
}

// The result, as in node_check.h.
cJSON *node_check_judge(const CheckQuestion *question);
