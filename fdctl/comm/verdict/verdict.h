// The answer: slow cards or slow transmission, which rank or link, what it costs, and what to try.
#pragma once

#include "common/json.h"
#include "fdctl/comm/analyse/bottleneck.h"
#include "fdctl/comm/traffic.h"

// Adds "verdict", "summary", "captured_ms", "findings" (the costliest first) and "checks" to a result.
void comm_verdict_add(cJSON *result, Profile *profile, const Reference *reference, const Thresholds *thresholds);
// Adds "findings" about links alone, which need no timeline.
void comm_verdict_add_links(cJSON *result, Profile *profile, const Reference *reference);
