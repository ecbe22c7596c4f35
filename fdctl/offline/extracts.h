// Files that `parse` writes beside its events, under ascend-fd's names, for people and scripts that look into the
// folder. `diag` does not read them back.
#pragma once

#include <glib.h>
#include <stdbool.h>

// From events (Fd__Event). docs/offline.md lists the files.
bool extracts_write(const char *folder, const GPtrArray *events, GError **error);
