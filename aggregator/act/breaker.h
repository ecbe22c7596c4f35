// When so many nodes are out, or go out so fast, that the diagnosis is more likely at fault than they are.
#pragma once

#include "aggregator/act/settings.h"
#include "aggregator/live/fleet.h"
#include "aggregator/store/actions.h"
#include "common/pool.h"

enum { BREAKER_WINDOW_S = 600 };

typedef struct {
    unsigned out, lately_out; // nodes; the second counts from the breaker's last reset
    unsigned max_out;
} BreakerLoad;

// Counts nodes by their service, whether or not a scheduler has been told yet.
BreakerLoad breaker_load(const Breaker *breaker, const Fleet *fleet, const ActSettings *settings, int64_t now_us);
// Why it should trip, as a phrase; NULL if it should not.
const char *breaker_objection(BreakerLoad load, const ActSettings *settings, Pool *pool);
