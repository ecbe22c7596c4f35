// Reads the files of many workers on all cores.
#pragma once

#include "fdctl/offline/input.h"

// Passes every event, with its worker's name as `node`, to `sink`: from several threads, but one at a time, and those
// of one file in order. Nothing is queued, so memory does not grow with the logs. Shows progress on a terminal, and
// ends with a warning for each gap in the evidence. Returns the number of gaps.
//
// If a worker turns out to hold the logs of several servers, it is replaced by those. `forget` is then called with the
// sink's user, and all is read again.
unsigned workers_read(Input *input, EventSink sink, void (*forget)(void *user));
