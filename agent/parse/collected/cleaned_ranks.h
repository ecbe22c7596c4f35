// ascend-fd's rc-parser.json, which has a record for each process, as the events that its plog would have given.
#pragma once

#include "agent/parse/origin.h"
#include "common/catalog/catalog.h"
#include "common/json.h"

// ascend-fd's name for a communicator whose name it did not see.
#define CLEANED_UNNAMED "identifier-NA"

// Every key is optional.
void cleaned_read_ranks(const cJSON *json, Catalog *catalog, const LogOrigin *origin, EventSink sink);
