// One way in which a fault shows in a log.
#pragma once

#include <glib.h>

#include "common/span.h"

// How many lines below its first keyword a multi-line pattern looks, unless it says otherwise.
enum { PATTERN_DEFAULT_LINES = 10 };

typedef const char *const Word;
// NULL-terminated and never NULL itself.
typedef Word *Words;

typedef struct {
    Words sources;
    GPtrArray *groups;        // Words: each group must match, its keywords in order and without overlap
    GRegex *regex;            // searched for instead, when there are no groups
    unsigned following_lines; // how far the keywords after the first may lie below the line
    bool never_blames;        // a foreign pattern for a fault that we blame by narrower keywords
    bool foreign;             // from the --catalog file
    const struct CatalogEntry *entry;
} Pattern;

void pattern_free(Pattern *pattern);

// Adds keywords of which a line must hold one for the pattern to match there. A regex adds none.
void pattern_add_anchors(const Pattern *pattern, bool multi_line, GPtrArray *anchors);

// On a match, `reached` is the number of `following` lines that it reaches into.
bool pattern_matches(const Pattern *pattern, Span line, Span following, unsigned *reached);

// Patterns match bytes, since logs need not be UTF-8.
GRegex *pattern_compile_regex(const char *text, GError **error);
bool pattern_search(const GRegex *regex, Span line);
// The named groups that took part in the first match, as a table of strings; NULL without a match.
GHashTable *pattern_capture(const GRegex *regex, Span line);
