#include "common/span.h"

#include <glib.h>

Span span_trim(Span text) {
    while (text.len && g_ascii_isspace(text.at[0]))
        text = (Span){text.at + 1, text.len - 1};
    while (text.len && g_ascii_isspace(text.at[text.len - 1]))
        text.len--;
    return text;
}

typedef unsigned char Lanes __attribute__((vector_size(16)));

static Lanes lanes_at(const char *at) {
    Lanes lanes;
    memcpy(&lanes, at, sizeof lanes);
    return lanes;
}

// The first of the eight places from `at` that is marked in `marks`, a byte for each, and holds the needle.
static const char *first_marked(const char *at, uint64_t marks, Span needle) {
    for (marks = GUINT64_FROM_LE(marks) & UINT64_C(0x0101010101010101); marks; marks &= marks - 1) {
        const char *place = at + __builtin_ctzll(marks) / CHAR_BIT;
        if (memcmp(place, needle.at, needle.len) == 0)
            return place;
    }
    return NULL;
}

// Among the sixteen places from `at`, looks only at those where the needle's first and last byte both fit.
static const char *find_near(const char *at, Span needle) {
    Lanes fits = (Lanes)((lanes_at(at) == (unsigned char)needle.at[0]) &
                         (lanes_at(at + needle.len - 1) == (unsigned char)needle.at[needle.len - 1]));
    uint64_t halves[2];
    memcpy(halves, &fits, sizeof halves);
    if (!(halves[0] | halves[1]))
        return NULL;
    return first_marked(at, halves[0], needle) ?: first_marked(at + sizeof *halves, halves[1], needle);
}

// memmem builds a table at every call, which on a log line takes longer than the search. With it,
// `make bench ONLY=errors` reads 15% less in a CPU second.
const char *span_find(Span text, Span needle) {
    if (!text.at || !needle.len || text.len < needle.len)
        return needle.len ? NULL : text.at;
    size_t places = text.len - needle.len + 1;
    for (size_t at = 0; places < sizeof(Lanes) && at < places; at++)
        if (text.at[at] == needle.at[0] && memcmp(text.at + at, needle.at, needle.len) == 0)
            return text.at + at;
    const char *found = NULL;
    for (size_t from = 0; places >= sizeof(Lanes) && from < places && !found; from += sizeof(Lanes))
        found = find_near(text.at + MIN(from, places - sizeof(Lanes)), needle);
    return found;
}

Span span_until(Span text, const char *stops) {
    for (; *stops && text.len; stops++) {
        const char *stop = memchr(text.at, *stops, text.len);
        if (stop)
            text.len = (size_t)(stop - text.at);
    }
    return text;
}

bool span_split(Span *rest, char separator, Span *field) {
    if (!rest->at)
        return false;
    const char *end = memchr(rest->at, separator, rest->len);
    *field = (Span){rest->at, end ? (size_t)(end - rest->at) : rest->len};
    *rest = end ? span_skip(*rest, field->len + 1) : SPAN_NONE;
    return true;
}

int64_t span_int(Span text, int64_t fallback) {
    text = span_trim(text);
    bool negative = text.len && text.at[0] == '-';
    size_t at = negative;
    int64_t value = 0;
    for (; at < text.len && g_ascii_isdigit(text.at[at]); at++)
        if (__builtin_mul_overflow(value, 10, &value) || __builtin_add_overflow(value, text.at[at] - '0', &value))
            return fallback;
    if (at == (size_t)negative)
        return fallback;
    return negative ? -value : value;
}

int span_id(Span text) {
    int64_t number = span_int(text, -1);
    return number >= 0 && number <= G_MAXINT ? (int)number : -1;
}

Span span_word(Span *rest) {
    Span text = span_trim(*rest), word = span_until(text, " \t");
    *rest = span_skip(text, word.len);
    return word;
}

Span span_basename(Span path) {
    const char *slash = path.len ? memrchr(path.at, '/', path.len) : NULL;
    return slash ? span_skip(path, (size_t)(slash - path.at) + 1) : path;
}
