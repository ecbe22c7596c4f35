// A progress bar draws itself again and again on one line, each time after a carriage return.
#pragma once

#include <glib.h>

#include "common/span.h"

// The line with only the first drawing of each bar, and its last few parts. All other text stays.
GString *without_redraws(Span line);
// The first line, with its newline, that is long and has a carriage return; or SPAN_NONE.
Span find_redrawn_line(Span lines);
