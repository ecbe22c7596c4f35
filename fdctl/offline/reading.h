// Reads the files of many workers on all cores.
#pragma once

#include "fdctl/offline/worker.h"

// Passes every event, with its worker's name as `node`, to `sink`: from several threads, but one at a time, and those
// of one file in order. Nothing is queued, so memory does not grow with the logs. Shows progress on a terminal, and
// ends with a warning for each gap in the evidence. Returns the number of gaps.
unsigned workers_read(const GPtrArray *workers, EventSink sink);
