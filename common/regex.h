// Regular expressions for log text. They match bytes, since logs need not be UTF-8, and threads may share them.
// The only place that knows about PCRE2, which is several times faster on a line than through GLib's GRegex.
#pragma once

#include <glib.h>

#include "common/span.h"

// Alternatives may use the same group names. Define one that is fixed in the source as
// `static Regex name = {.source = "..."}`: it is compiled on first use.
typedef struct {
    const char *source;
    struct pcre2_real_code_8 *code;
    gsize is_ready;
} Regex;

// One from a file, which borrows `source`. NULL if that is no valid expression.
Regex *regex_new(const char *source, GError **error);
void regex_free(Regex *regex);
bool regex_has_group(const Regex *regex, const char *name);

typedef struct {
    const char *name;
    Span text;
} RegexGroup;

typedef struct {
    Regex *regex;
    Span text;
    size_t end; // in `text`
    size_t group_count;
    RegexGroup groups[]; // the named ones that took part
} RegexMatch;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RegexMatch, g_free)

// The first match, or NULL. It borrows `text`.
RegexMatch *regex_find(Regex *regex, Span text);
// Replaces a match that is not empty with the next one, or with NULL.
void regex_find_next(RegexMatch **match);
bool regex_occurs(Regex *regex, Span text);

// A named group, or SPAN_NONE if it took no part. `match` may be NULL.
Span regex_group(const RegexMatch *match, const char *name);
// A named group as a pid, rank or device: -1 unless it is a number from 0 up that fits.
int regex_id(const RegexMatch *match, const char *name);
