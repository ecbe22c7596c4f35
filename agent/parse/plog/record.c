#include "agent/parse/plog/record.h"

#include <arpa/inet.h>
#include <string.h>

#include "common/limits.h"
#include "common/text.h"

enum { LONGEST_VALUE = 256 };

static bool is_word_character(char c) {
    return g_ascii_isalnum(c) || c == '_' || c == '.';
}

static Span after_key(Span text, Span key) {
    for (Span rest = text; rest.len;) {
        const char *found = span_find(rest, key);
        if (!found)
            break;
        rest = span_skip(rest, (size_t)(found - rest.at) + key.len);
        if (found == text.at || !is_word_character(found[-1]))
            return rest;
    }
    return SPAN_NONE;
}

static Span up_to_closing_bracket(Span text) {
    int depth = 1;
    for (size_t i = 0; i < text.len; i++) {
        depth += (text.at[i] == '[') - (text.at[i] == ']');
        if (!depth)
            return (Span){text.at, i};
    }
    return SPAN_NONE;
}

Span field(Span text, const char *keys) {
    Span key;
    for (Span rest = span_of(keys); span_split(&rest, '|', &key);) {
        Span value = up_to_closing_bracket(after_key(text, key));
        if (value.at)
            return value;
    }
    return SPAN_NONE;
}

Span field_plain(Span text, const char *key) {
    return span_until(after_key(text, span_of(key)), ",");
}

GArray *field_ranks(Span list) {
    GArray *ranks = g_array_new(FALSE, FALSE, sizeof(int32_t));
    for (Span entry; span_split(&list, ',', &entry);) {
        entry = span_trim(entry);
        int32_t rank = span_id(span_starts(entry, "[") ? up_to_closing_bracket(span_skip(entry, 1)) : entry);
        if (rank >= 0 && !span_has(entry, "/"))
            g_array_append_val(ranks, rank);
    }
    return ranks;
}

bool hccl_is_generated_id(Span identifier) {
    enum { SHORTEST_EPOCH = 13 };
    size_t epoch_digits = 0;
    for (int number = 0; number < 3; number++) {
        size_t digits = 0;
        while (digits < identifier.len && g_ascii_isdigit(identifier.at[identifier.len - 1 - digits]))
            digits++;
        if (!digits || digits == identifier.len || identifier.at[identifier.len - 1 - digits] != '_')
            return false;
        identifier.len -= digits + 1;
        epoch_digits = number ? epoch_digits : digits;
    }
    return epoch_digits >= SHORTEST_EPOCH;
}

// Nearly every line is. GLib's check of UTF-8 goes byte by byte, and took 7% of the instructions for error lines.
static bool is_ascii(Span text) {
    uint64_t all = 0, word;
    for (; text.len >= sizeof word; text = span_skip(text, sizeof word)) {
        memcpy(&word, text.at, sizeof word);
        all |= word;
    }
    for (size_t i = 0; i < text.len; i++)
        all |= (unsigned char)text.at[i];
    return !(all & UINT64_C(0x8080808080808080));
}

static char *keep_up_to(PlogRecord *record, Span text, size_t limit) {
    if (!text.len)
        return EVENT_STRING("");
    Span kept = {text.at, MIN(text.len, limit)};
    if (is_ascii(kept) && !memchr(kept.at, '\0', kept.len))
        return pool_copy_text(record->strings, kept.at, kept.len);
    g_autofree char *clean = text_clean(text, limit);
    return pool_copy_text(record->strings, clean, strlen(clean));
}

char *record_keep(PlogRecord *record, Span text) {
    return keep_up_to(record, span_trim(text), LONGEST_VALUE);
}

char *record_address(PlogRecord *record, Span text) {
    Span eid = field(text, "eid[");
    char *address = record_keep(record, eid.at ? eid : span_until(text, "%"));
    struct in6_addr binary;
    char canonical[INET6_ADDRSTRLEN];
    if (strchr(address, ':') && inet_pton(AF_INET6, address, &binary) == 1)
        address = record_keep(record, span_of(inet_ntop(AF_INET6, &binary, canonical, sizeof canonical)));
    // A one-server job gives its devices no address.
    return g_str_equal(address, "0.0.0.0") || g_str_equal(address, "::") ? EVENT_STRING("") : address;
}

Fd__Peer record_peer(PlogRecord *record, Span text) {
    Fd__Peer peer = FD__PEER__INIT;
    const char *slash = text.len ? memrchr(text.at, '/', text.len) : NULL;
    if (slash) {
        size_t len = (size_t)(slash - text.at);
        peer.device = span_id(span_skip(text, len + 1));
        text.len = len;
    }
    peer.server = record_address(record, text);
    return peer;
}

static Fd__Event event_of(const PlogRecord *record, Fd__Event__FactCase kind, void *fact) {
    Fd__Event event = record->stamp;
    event.fact_case = kind;
    event.start = fact; // every member of the union is a pointer to a message
    return event;
}

void record_emit(PlogRecord *record, Fd__Event__FactCase kind, void *fact) {
    Fd__Event event = event_of(record, kind, fact);
    event_emit(record->sink, &event);
}

Fd__Event record_event_with_text(PlogRecord *record, Fd__Event__FactCase kind, void *fact) {
    Fd__Event event = event_of(record, kind, fact);
    if (!record->text)
        record->text = keep_up_to(record, span_trim(record->whole), LIMIT_KEY_LOG_BYTES);
    event.text = record->text;
    return event;
}

void record_emit_with_text(PlogRecord *record, Fd__Event__FactCase kind, void *fact) {
    Fd__Event event = record_event_with_text(record, kind, fact);
    event_emit(record->sink, &event);
}

void record_emit_self(PlogRecord *record, const Fd__Peer *self, int32_t logical_device) {
    Fd__Identity identity = FD__IDENTITY__INIT;
    identity.logical_device = logical_device;
    Fd__Event event = event_of(record, FD__EVENT__FACT_IDENTITY, &identity);
    if (self) {
        identity.server = self->server;
        identity.address = self->address;
        event.device = self->device;
    }
    if (*identity.server || *identity.address || event.device >= 0 || logical_device >= 0)
        event_emit(record->sink, &event);
}
