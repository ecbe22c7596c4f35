// Reads the files of many workers on all cores.
#pragma once

#include "fdctl/offline/input.h"

// Passes every event, with its worker's name as `node`, to `sink`: from several threads, but one at a time, and those
// of one file in order. Nothing is queued, so memory does not grow with the logs. Shows progress on a terminal, and
// ends with a warning for each gap in the evidence, or for each reason if `is_brief`. Returns the number of gaps.
//
// If the logs show that the workers are not the servers, those are corrected. `forget` is then called with the sink's
// user, and all is read again.
unsigned workers_read(Input *input, EventSink sink, void (*forget)(void *user), bool is_brief);
// Some of those workers once more, without warnings.
void workers_read_again(const GPtrArray *workers, EventSink sink);
