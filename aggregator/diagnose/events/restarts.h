// Finds where a new process begins under an old pid, as happens in the collected logs of a restarted container.
#pragma once

#include <glib.h>

// The places (unsigned) in one pid's events, which are in order, at which another process begins.
GArray *restarts_find(const GPtrArray *events);
