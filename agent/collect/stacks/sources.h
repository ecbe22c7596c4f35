// Looks at the source line of a frame, to tell a wait from a lock or a sleep. The text never leaves the node.
#pragma once

#include "agent/collect/process/process.h"
#include "common/event.h"
#include "common/pool.h"

typedef struct Sources Sources;

// It lives in `pool`, and reads a few megabytes at most.
Sources *sources_new(Pool *pool);
Fd__Stack__Call sources_call(Sources *sources, const HostProcess *process, const Fd__Frame *frame);
