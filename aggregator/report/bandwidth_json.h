// The bandwidth checklist as JSON, and the table that is drawn from that.
#pragma once

#include "aggregator/diagnose/bandwidth/check.h"
#include "common/json.h"

// Adds `checks` (Check) to the report's array "checks", which it makes if missing. Where one with the same id is there
// already, the worse of the two stays, except that any answer beats "unknown".
void bandwidth_json_add(cJSON *report, const GPtrArray *checks);

// Safe for a terminal.
char *bandwidth_table(const cJSON *report, int columns);
