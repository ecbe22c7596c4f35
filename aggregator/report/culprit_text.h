// A culprit in words, the same in a report and in an alert.
#pragma once

#include "common/json.h"

// "worker-0 device-2 (rank 2, pid 4242)". `place` is an item of "places", or NULL where a stored report has none.
char *culprit_text(const char *name, const cJSON *place);
