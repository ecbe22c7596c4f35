// The HTML page. assets/model.js describes its data.
#pragma once

#include "common/json.h"
#include "fdctl/comm/profile.h"
#include "fdctl/comm/traffic.h"

// `result` must hold the verdict. `rank_id` is the rank whose critical path is shown first, or NO_RANK
// to leave that to the verdict.
bool page_write(const char *path, Profile *profile, const Reference *reference, cJSON *result, int rank_id,
                GError **error);
