// The project's GError domain. A message names the thing, the cause and the next step.
#pragma once

#include <glib.h>
#include <stdbool.h>

#define FAULTD_ERROR g_quark_from_static_string("faultd")

// Sets `error` (which may be NULL) and returns false, so that a failure is `return error_set(error, ...)`. The
// format is translated.
bool error_set(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
