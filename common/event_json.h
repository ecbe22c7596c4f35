// Events for people and scripts.
#pragma once

#include "common/event.h"
#include "common/json.h"

// Keys are the field names of proto/. Empty and unknown fields are left out. As in protobuf's own JSON form, enums are
// names and 64-bit numbers are strings. `type` names the fact, and is "unknown" for one of a later release.
cJSON *event_to_json(const Fd__Event *event);

// Adds a time as RFC 3339 in UTC, or null for 0.
void json_add_utc(cJSON *object, const char *key, int64_t time_us);
// Reads one back, or any other time that walltime_parse takes. 0 if there is none, or its year is not 1970 to 9998.
int64_t json_utc(const cJSON *object, const char *key);
