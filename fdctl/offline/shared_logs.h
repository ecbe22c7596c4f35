// Tells servers apart by what their plogs say, where one worker holds the logs of several, as on shared storage.
#pragma once

#include "fdctl/offline/worker.h"

// Appends a worker for each server whose logs `source` holds, or returns false if there is only one after all.
// A log that fits several servers is a gap on each of them.
bool shared_logs_split(const Worker *source, const CollectedOptions *options, GPtrArray *workers);
