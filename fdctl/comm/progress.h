// Progress on standard error, for runs that take longer than a second.
#pragma once

#include "common/language.h"

// Call it before each of `total` items. A terminal gets one line that changes; a log gets a line now and then.
// `activity` is a message marked with N_().
void progress_show(const char *activity, guint done, guint total);
// Clears a terminal's line. Call it before printing anything else.
void progress_end(void);
