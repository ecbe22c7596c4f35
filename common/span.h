// A borrowed piece of text, and the few operations that line parsers need. Nothing here allocates.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

// `at` is NULL for "not found", which every function accepts and passes on.
typedef struct {
    const char *at;
    size_t len;
} Span;

#define SPAN_NONE ((Span){NULL, 0})

// What is inline here runs many times for each log line, mostly on literals whose length the compiler knows.

static inline Span span_of(const char *text) {
    return (Span){text, text ? strlen(text) : 0};
}

static inline Span span_skip(Span text, size_t count) {
    if (!text.at)
        return text;
    count = count < text.len ? count : text.len;
    return (Span){text.at + count, text.len - count};
}

static inline bool span_starts(Span text, const char *prefix) {
    size_t len = strlen(prefix);
    return text.at && text.len >= len && memcmp(text.at, prefix, len) == 0;
}

static inline bool span_is(Span text, const char *word) {
    return text.len == strlen(word) && span_starts(text, word);
}

// Where the first `needle` starts, or NULL.
const char *span_find(Span text, Span needle);

static inline bool span_has(Span text, const char *needle) {
    return span_find(text, span_of(needle)) != NULL;
}

// What follows the first `needle`, or SPAN_NONE.
static inline Span span_after(Span text, const char *needle) {
    const char *found = span_find(text, span_of(needle));
    return found ? span_skip(text, (size_t)(found - text.at) + strlen(needle)) : SPAN_NONE;
}

// What precedes the first `needle`, or SPAN_NONE.
static inline Span span_before(Span text, const char *needle) {
    const char *found = span_find(text, span_of(needle));
    return found ? (Span){text.at, (size_t)(found - text.at)} : SPAN_NONE;
}

// The offset at which the line that holds `offset` starts.
static inline size_t span_line_start(Span text, size_t offset) {
    const char *newline = memrchr(text.at, '\n', offset);
    return newline ? (size_t)(newline - text.at) + 1 : 0;
}

Span span_trim(Span text);
// The text up to the first of the characters in `stops`, or all of it.
Span span_until(Span text, const char *stops);
// Cuts the next field off `rest`. Returns false once none is left.
bool span_split(Span *rest, char separator, Span *field);

// The decimal integer that the text starts with (after blanks), or `fallback` if there is none or it overflows.
int64_t span_int(Span text, int64_t fallback);
// The same as a pid, rank or device number: -1 unless it is from 0 up and fits an int.
int span_id(Span text);
// Cuts the next word off `rest`, skipping the blanks before it. Empty once none is left.
Span span_word(Span *rest);
// What follows the last slash, or all of it.
Span span_basename(Span path);
