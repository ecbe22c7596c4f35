#include "agent/parse/plog/recent_matches.h"

#include <xxhash.h>

static uint64_t key_of(Span record) {
    Span head = span_before(record, "):"), rest = span_skip(record, head.len + 2);
    if (!head.at)
        return XXH3_64bits(record.at, record.len);
    while (rest.len && (g_ascii_isdigit(*rest.at) || *rest.at == '-' || *rest.at == ':' || *rest.at == '.'))
        rest = span_skip(rest, 1);
    return XXH3_64bits_withSeed(rest.at, rest.len, XXH3_64bits(head.at, head.len));
}

static void record_matches_clear(RecordMatches *matches) {
    g_clear_pointer(&matches->match, catalog_match_free);
    g_clear_pointer(&matches->foreign, catalog_match_free);
}

const RecordMatches *recent_matches_of(RecentMatches *recent, const Catalog *catalog, const char *source, Span record) {
    uint64_t key = key_of(record);
    for (unsigned i = 0; i < RECENT_MATCHES; i++)
        if (recent->records[i].key == key)
            return &recent->records[i];
    RecordMatches *oldest = &recent->records[recent->next++ % RECENT_MATCHES];
    record_matches_clear(oldest);
    *oldest = (RecordMatches){key, catalog_match(catalog, source, record, SPAN_NONE),
                              catalog_match_foreign(catalog, source, record, SPAN_NONE)};
    return oldest;
}

void recent_matches_clear(RecentMatches *recent) {
    for (unsigned i = 0; i < RECENT_MATCHES; i++)
        record_matches_clear(&recent->records[i]);
}
