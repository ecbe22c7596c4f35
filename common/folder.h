// Listing and reading collected files. The pure readers get their bytes through these.
#pragma once

#include <glib.h>

#include "common/span.h"

typedef struct {
    char *path;           // to open
    const char *relative; // the part of `path` below the folder that was listed
    uint64_t size;
    int64_t changed_wall_us;
    char *problem;  // why it, or a folder at this path, cannot be read; else NULL
    bool was_named; // it is the very path that was listed
    bool is_folder; // it has a problem, or nothing in it
} FolderFile;

// Every regular file and empty folder (FolderFile) at or below `path`, in natural order of their paths. Links are
// followed, and no folder is listed twice. If `path` is itself a file, `relative` is its name. The error is about
// `path` alone.
GPtrArray *folder_list(const char *path, GError **error);

// Passes a file's bytes to `take` piece by piece.
typedef bool (*FolderReadFn)(const FolderFile *file, void (*take)(Span bytes, void *user), void *user, GError **error);
bool folder_read(const FolderFile *file, void (*take)(Span bytes, void *user), void *user, GError **error);
