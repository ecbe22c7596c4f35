// Holds one process to LIMIT_PROCESS_EVENTS distinct events over all its files, keeping the earliest. Past the limit
// identities, the first fault of each code and new counts of kept events still pass, and a Gap event counts the rest.
#pragma once

#include "common/event.h"

typedef struct EventCap EventCap;

EventCap *event_cap_new(EventSink output);
void event_cap_free(EventCap *cap);
EventSink event_cap_sink(EventCap *cap);
// Sends the exact count of what was dropped. Otherwise it is sent whenever it has doubled.
void event_cap_flush(EventCap *cap);
