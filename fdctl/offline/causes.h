// ascend-kg-analyzer.json: one server's faults by device, without those that follow from another.
#pragma once

#include "common/catalog/catalog.h"

// `events` (Fd__Event) are all those of the server.
bool causes_write(const char *folder, const GPtrArray *events, const Catalog *catalog, GError **error);
