// The JSON files that ascend-fd's `parse` writes, of any version, as the events that the raw logs would have given.
// Every key is optional. rc-parser.json is in cleaned_ranks.h.
#pragma once

#include "agent/parse/origin.h"
#include "common/json.h"

// kg-parser.json: every fault event.
void cleaned_read_faults(const cJSON *json, const LogOrigin *origin, EventSink sink);
// kg-analyzer.json: the fault events that head a propagation chain.
void cleaned_read_causes(const cJSON *json, const LogOrigin *origin, EventSink sink);
// device_ip_info.json
void cleaned_read_addresses(const cJSON *json, const LogOrigin *origin, EventSink sink);
// server-info.json
void cleaned_read_server(const cJSON *json, const LogOrigin *origin, EventSink sink);
// mindie-cluster-info.json
void cleaned_read_instances(const cJSON *json, const LogOrigin *origin, EventSink sink);
