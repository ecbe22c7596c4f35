// A private file that takes its name only once it is complete.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

typedef struct {
    FILE *file;
    char *path, *temporary;
} Draft;

// Refuses a `path` that exists.
bool draft_open(Draft *draft, const char *path, GError **error);
bool draft_finish(Draft *draft, GError **error);
// Removes an unfinished draft.
void draft_clear(Draft *draft);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Draft, draft_clear)
