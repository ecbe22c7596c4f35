// The state of the devices after a look, as the fact that answers it.
#pragma once

#include "agent/parse/tools/tracker.h"
#include "common/pool.h"

// It lacks the request and the holders. It lives in `pool`, and is valid until the tracker changes.
Fd__NodeCheck *look_answer_new(const ToolTracker *tracker, Pool *pool);
