// What the catalogue said of the latest error records. A failing process logs the same few over and over.
#pragma once

#include "common/catalog/catalog.h"

typedef struct {
    uint64_t key;
    CatalogMatch *match, *foreign; // see catalog_match and catalog_match_foreign
} RecordMatches;

enum { RECENT_MATCHES = 32 };

// Starts zeroed, and serves one catalogue and source.
typedef struct {
    RecordMatches records[RECENT_MATCHES];
    unsigned next;
} RecentMatches;

// Records that differ only in their header's time have the same. The result lasts until the next call.
const RecordMatches *recent_matches_of(RecentMatches *recent, const Catalog *catalog, const char *source, Span record);
void recent_matches_clear(RecentMatches *recent);
