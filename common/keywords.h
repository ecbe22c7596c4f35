// Finds many literal keywords in one pass. The only place that knows about Vectorscan.
#pragma once

#include <glib.h>

#include "common/span.h"

typedef struct Keywords Keywords;

// Called for each occurrence, in order of its end. `index` is the keyword's place in the list given to keywords_new;
// `end` is the offset just past it.
typedef void (*KeywordFn)(unsigned index, size_t end, void *user);

// Even with KEYWORDS_ANY_CASE a keyword of under 5 bytes must be exact, or "E10" would be found in every "1e10".
typedef enum { KEYWORDS_EXACT, KEYWORDS_ANY_CASE } KeywordCase;

// Keywords are not empty, and may repeat. The list may be empty.
Keywords *keywords_new(const char *const *words, size_t count, KeywordCase letter_case, GError **error);
void keywords_free(Keywords *keywords);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Keywords, keywords_free)

// Safe from many threads at once, and from inside another scan's callback.
void keywords_scan(const Keywords *keywords, Span text, KeywordFn found, void *user);
// A bit for each keyword that occurs, of a list of at most 63.
uint64_t keywords_present(const Keywords *keywords, Span text);
