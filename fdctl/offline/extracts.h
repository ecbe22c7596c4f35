// Files that `parse` writes beside its events, under ascend-fd's names, for people and scripts that look into the
// folder. `diag` does not read them back.
#pragma once

#include "common/catalog/catalog.h"

// From all events (Fd__Event) of the server. docs/offline.md lists the files.
bool extracts_write(const char *folder, const GPtrArray *events, const Catalog *catalog, GError **error);
