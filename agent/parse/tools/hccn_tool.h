// What the answers of hccn_tool say about a port.
#pragma once

#include "agent/parse/tools/tracker.h"

// Give them only answers about a device below NODE_DEVICES.
extern const TopicReader hccn_tool_readers[];
