// Finds the servers' folders in the input, however deep they lie. shared_logs.h corrects this from what the logs say.
#pragma once

#include "fdctl/offline/worker.h"

// `files` (InputFile) are those of `path`. Each that is given to a worker gets its `relative` from that worker's
// folder.
void server_folders_find(GPtrArray *workers, const GPtrArray *files, const char *path);
// The workers in {host,bmc,lcne}/<name>.
bool server_folders_find_super_pod(GPtrArray *workers, const GPtrArray *files, const char *path, GError **error);
// Whether two or more folders with logs lie side by side and are named like servers.
bool server_folders_are_named(const GPtrArray *files, const char *path);
