// What the page shows for one operator or one step.
#pragma once

#include "common/json.h"
#include "fdctl/comm/analyse/advice.h"

// A View of assets/model.js, without its name, from arrays of RankTraffic and of Edges.
cJSON *page_view(const GArray *rows, const GArray *edges, const Reference *reference);
