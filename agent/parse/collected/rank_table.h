// HCCL's rank table file, in versions 1.0, 1.2 and 2.0.
#pragma once

#include "agent/parse/origin.h"
#include "common/json.h"

// Emits a Member of the world communicator for each rank. A table that is not `completed` yet has none.
void rank_table_read(const cJSON *table, const LogOrigin *origin, EventSink sink);
