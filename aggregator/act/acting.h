// Makes the schedulers agree with the life cycle: a node that is out of service gets faultd's mark, and loses it when
// it is back. Without --act the same decisions are only recorded.
#pragma once

#include "aggregator/act/breaker.h"
#include "aggregator/act/lane.h"

typedef struct {
    uv_loop_t *loop;
    Live *live;
    const ActSettings *settings;
    GPtrArray *lanes; // SchedulerLane
    Breaker breaker;
    int64_t decide_us; // the monotonic time at which that is due
    bool stopped;
} Acting;

// `settings` must outlive it.
Acting *acting_start(uv_loop_t *loop, Live *live, const ActSettings *settings);
// Starts no more calls. Free it once the loop has run out of work.
void acting_stop(Acting *acting);
void acting_free(Acting *acting);

// Of the open decisions.
unsigned acting_count(const Acting *acting, DecisionOutcome outcome);

// Inside a change. What the breaker held goes ahead, unless there are still too many nodes out: then it trips again.
void acting_reset_breaker(Acting *acting);
