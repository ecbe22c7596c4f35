// The agent as a service: every source feeds the spool, and the uplink empties it.
#pragma once

#include "agent/settings.h"

// Runs until SIGTERM or SIGINT. Fails only at the start.
bool daemon_run(const Settings *settings, GError **error);
