// Paths across mount namespaces.
#pragma once

#include <glib.h>
#include <stdio.h>

// What follows `folder` in `path`: "" or text that starts with a slash. NULL if the path is not at or below the folder.
const char *path_below(const char *path, const char *folder);

// The paths under which the mount table `to` may show what the table `from` shows at `path`. Both are in the format of
// /proc/PID/mountinfo. Another mount may hide a result, so check each.
GStrv mounts_translate(const char *path, FILE *from, FILE *to);
