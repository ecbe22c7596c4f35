// The processes that the driver lists on the devices: which of them have lost their launcher or cannot end, and since
// when.
#pragma once

#include "agent/collect/process/processes.h"
#include "agent/parse/tools/tracker.h"
#include "common/pool.h"

typedef struct Holders Holders;

// Borrows its arguments.
Holders *holders_new(const ToolTracker *tracker, const Processes *processes);
void holders_free(Holders *holders);

// Call it now and then, so that a look need not wait to learn that a state lasts.
void holders_update(Holders *holders);
// Adds those of the devices whose processes the look has read.
void holders_describe(Holders *holders, Fd__NodeCheck *answer, Pool *pool);
