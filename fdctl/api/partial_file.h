// A private file that takes its name only once it is complete.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct {
    FILE *file;
    char *path, *temporary;
} PartialFile;

// Refuses a `path` that exists.
bool partial_file_open(PartialFile *partial, const char *path, GError **error);
bool partial_file_finish(PartialFile *partial, GError **error);
// Removes a file that is not finished.
void partial_file_clear(PartialFile *partial);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(PartialFile, partial_file_clear)
