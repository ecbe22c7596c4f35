// fd-agent --replay: a collected log folder as one node's part of a finished job.
#pragma once

#include "agent/settings.h"

bool replay_run(const Settings *settings, GError **error);
