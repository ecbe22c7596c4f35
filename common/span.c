#include "common/span.h"

#include <glib.h>

Span span_trim(Span text) {
    while (text.len && g_ascii_isspace(text.at[0]))
        text = (Span){text.at + 1, text.len - 1};
    while (text.len && g_ascii_isspace(text.at[text.len - 1]))
        text.len--;
    return text;
}

const char *span_find(Span text, Span needle) {
    return text.at && needle.len ? memmem(text.at, text.len, needle.at, needle.len) : text.at;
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
