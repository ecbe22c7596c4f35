// Writing a whole file for the user. A failure names the user's path and the cause, and never a temporary file.
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "common/span.h"

// The file takes its name only once it is complete. Refuses to replace what is no file, such as a device.
bool file_write(const char *path, Span content, GFileSetContentsFlags flags, int mode, GError **error);

// Sets "cannot write PATH: CAUSE" in G_FILE_ERROR for an errno, and returns false.
bool file_write_failed(const char *path, int cause, GError **error);
// The errno that an error of G_FILE_ERROR tells of, be it GLib's or one of the above.
int file_error_cause(const GError *error);
