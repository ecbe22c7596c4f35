// One question to the driver, for `fd-agent --check`. Call these only where the driver may be used.
#pragma once

#include "agent/collect/devices/poll_config.h"

// Each waits for the list of devices, and returns its length; or -1, with an error.
int probe_dcmi(const ToolPollConfig *config, GError **error);
int probe_npu_smi(const ToolPollConfig *config, GError **error);
