// Runs hccn_tool, npu-smi and msnpureport at intervals, for what the driver's library does not give, and turns the
// answers of both into events about the node. In a plain container it uses neither, and states that as a gap.
// Only queries are ever run. Devices are asked side by side, and a call that hangs holds up no other device.
#pragma once

#include <uv.h>

#include "agent/collect/devices/access.h"
#include "agent/collect/devices/poll_config.h"
#include "agent/parse/tools/tracker.h"

typedef struct ToolPoller ToolPoller;

// Borrows `config`. A missing tool is a warning. Active faults are noted in `state_dir`, so that one which ends while
// the agent is down is still cleared. The sink is called on the loop's thread.
ToolPoller *tool_poller_start(uv_loop_t *loop, const ToolPollConfig *config, Confinement confinement,
                              const char *state_dir, EventSink sink);
// Polls every port and health code without waiting for their turn.
void tool_poller_check_now(ToolPoller *poller);
// Asks anew for all that a check of the node covers. `is_new` drops the notes of the look before.
void tool_poller_look(ToolPoller *poller, bool is_new);
// Call it often after that, until it returns false: all has then answered or run out of time.
bool tool_poller_await_look(ToolPoller *poller);
const ToolTracker *tool_poller_tracker(const ToolPoller *poller);
// Kills its processes and emits nothing more.
void tool_poller_stop(ToolPoller *poller);
