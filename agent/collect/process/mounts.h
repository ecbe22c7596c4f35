// Mount tables, in the format of /proc/PID/mountinfo.
#pragma once

#include <glib.h>
#include <stdio.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

// What follows `folder` in `path`: "" or text that starts with a slash. NULL if the path is not at or below the folder.
const char *path_below(const char *path, const char *folder);

// The paths under which the mount table `to` may show what the table `from` shows at `path`. Another mount may hide
// a result, so check each.
GStrv mounts_translate(const char *path, FILE *from, FILE *to);

// The mount that an absolute path lies on, such as "/data (nfs4)", without following links. For a NULL path, the only
// network file system of the table. NULL if there is none.
char *mounts_describe(const char *path, FILE *table);
