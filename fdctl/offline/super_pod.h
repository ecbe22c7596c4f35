// topo_info.json: which BMC and switch logs belong to which host.
#pragma once

#include "common/json.h"

// `workers` (Worker) have been read. A BMC has its host's serial number, and a switch has its BMC's board serial
// number. Those that fit no host are listed last, under a host of null.
cJSON *super_pod_topology(const GPtrArray *workers);
