// fd-agent --check: what the agent can and cannot reach, each failure with its remedy.
#pragma once

#include "agent/settings.h"

// Prints one line for each check and changes nothing. False if the agent could not do its main job.
bool check_run(const Settings *settings);
