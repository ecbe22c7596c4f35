// Custom fault entities: ascend-fd's rules for them, and its flat and stored forms.
#pragma once

#include "common/catalog/catalog.h"
#include "common/json.h"

enum { ENTITIES_MAX_PER_FILE = 1000 };

// `stored` is the object of custom entities by code; `known` holds the other faults.
bool entities_check(const cJSON *entity, const char *code, const cJSON *stored, const Catalog *known, GError **error);

// Merges one member of an update file, with its dotted keys, into `stored`. A bad one changes nothing.
bool entities_update(cJSON *stored, const cJSON *flat, const Catalog *known, GError **error);

// Removes the entity and every rule that points to it.
void entities_delete(cJSON *stored, const char *code);

// A catalogue entry as a new JSON object.
cJSON *entities_describe(const Catalog *catalog, const CatalogFault *fault);
