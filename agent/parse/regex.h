// Regular expressions that are fixed in the source, compiled on first use and shared by all threads.
#pragma once

#include <glib.h>

#include "common/span.h"

// Alternatives may use the same group names. Define one as `static Regex name = {.source = "..."}`.
typedef struct {
    const char *source;
    GRegex *compiled;
} Regex;

// The first match, or NULL. It borrows `text`.
GMatchInfo *regex_find(Regex *regex, Span text);
bool regex_occurs(Regex *regex, Span text);

// A named group, or SPAN_NONE if it took no part. `match` may be NULL.
Span regex_group(const GMatchInfo *match, const char *name);
// A named group as a pid, rank or device: -1 unless it is a number from 0 up that fits.
int regex_id(const GMatchInfo *match, const char *name);
