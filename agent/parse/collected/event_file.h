// The file in which `fdctl parse` leaves a server's events.
//
// It starts with the line "faultd-events <version>". Each record is a 32-bit little-endian length and a packed Event.
// A record of length 0 ends the file, so that one which was cut short is known as such.
#pragma once

#include "common/event.h"
#include "common/span.h"

#define EVENT_FILE_NAME "faultd-events.bin"

// The content of a file that holds `events` (Fd__Event).
GString *event_file_write(const GPtrArray *events);

// Emits the events as those of `job`. On damage it fails after emitting all that came before.
bool event_file_read(Span content, const char *job, EventSink sink, GError **error);
