// What an agent's look at its node means. A fault is what would stop the next job; the rest is at most a warning.
#pragma once

#include "aggregator/live/node_check_result.h"
#include "aggregator/store/nodes.h"
#include "common/catalog/catalog.h"

typedef struct {
    const char *node;
    const Fd__NodeCheck *answer;
    const Catalog *catalog;
    int64_t settle_us;    // see NODE_CHECK_SETTLE_US
    uint64_t once_listed; // the devices that the node has ever had, by device_bit
    // How long ago the job with that id was declared to be over; negative if it was not.
    int64_t (*job_ended_ago_us)(const char *job, void *user);
    void *user;
} CheckQuestion;

// The result, as in node_check.h.
cJSON *node_check_judge(const CheckQuestion *question);
