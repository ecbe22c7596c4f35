// Finds which of many patterns a line matches. One keyword scan picks the few that are worth checking.
#pragma once

#include "common/catalog/entry.h"

typedef struct Matcher Matcher;

// Borrows the patterns. A source's keywords are compiled when it is first used; threads may share the matcher.
Matcher *matcher_new(const GPtrArray *patterns);
void matcher_free(Matcher *matcher);

// The entry that takes the line, or NULL.
const CatalogEntry *matcher_match(const Matcher *matcher, const char *source, Span line, Span following);
// An entry other than that one: the first of the --catalog file, else the family of the line's error number; or NULL.
const CatalogEntry *matcher_match_foreign(const Matcher *matcher, const char *source, Span line, Span following);

void matcher_scan(const Matcher *matcher, const char *source, Span buffer, CatalogCandidateFn candidate, void *user);
bool matcher_covers(const Matcher *matcher, const char *source, const char *other);
