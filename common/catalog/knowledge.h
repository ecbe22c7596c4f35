// Reads ascend-fd's knowledge format: its kg-config.json, and the stored custom entities.
#pragma once

#include "common/catalog/entry.h"
#include "common/json.h"

#define KNOWLEDGE_KEY "knowledge-repository"

// A foreign entity whose code is built in adds its keywords and rules to our entry; the rest of it is left out.
// A bad document is refused with the code and key.
bool knowledge_read(EntrySet *set, const cJSON *document, FaultOrigin origin, GError **error);
