#include "agent/parse/text/line_shape.h"

#include <glib.h>

#include "common/walltime.h"

// How the characters from U+2580 on begin, with which tqdm draws.
#define BLOCK_ELEMENTS "\xe2\x96"

// -1 unless both are digits.
static int two_digits(const char *at) {
    return g_ascii_isdigit(at[0]) && g_ascii_isdigit(at[1]) ? (at[0] - '0') * 10 + at[1] - '0' : -1;
}

// `rest` follows a word of two or more characters. Returns what follows the time, if that word ends in an hour.
static Span take_time(Span rest, LineShape *shape) {
    if (rest.len < strlen(":mm:ss") || rest.at[0] != ':' || rest.at[3] != ':')
        return rest;
    int hour = two_digits(rest.at - 2), minute = two_digits(rest.at + 1), second = two_digits(rest.at + 4);
    if (hour < 0 || minute < 0 || second < 0)
        return rest;
    rest = span_skip(rest, strlen(":mm:ss"));
    int64_t time_us = ((hour * 60 + minute) * 60 + second) * US_PER_S + walltime_take_fraction_us(&rest);
    shape->time_of_day_us = shape->time_of_day_us < 0 ? time_us : shape->time_of_day_us;
    return rest;
}

static Span take_word(Span rest, LineShape *shape) {
    uint64_t hash = 0;
    unsigned kinds = 0;
    size_t len = 0;
    for (; len < rest.len && g_ascii_isalnum(rest.at[len]); len++) {
        hash = hash * 129 + (unsigned char)rest.at[len];
        kinds |= g_ascii_table[(unsigned char)rest.at[len]];
    }
    rest = (Span){rest.at + len, rest.len - len};
    if (!(kinds & G_ASCII_DIGIT) || shape->count == SHAPE_NUMBERS) {
        shape->words = shape_mix(shape->words, hash);
        return rest;
    }
    shape->numbers[shape->count++] = (uint32_t)shape_mix(0, hash);
    return len > 1 ? take_time(rest, shape) : rest;
}

void line_shape_read(Span line, LineShape *shape) {
    shape->words = shape->count = 0;
    shape->time_of_day_us = -1;
    while (line.len) {
        unsigned char byte = *line.at;
        if (g_ascii_isalnum(byte)) {
            line = take_word(line, shape);
        } else if (span_starts(line, BLOCK_ELEMENTS)) {
            line = span_skip(line, strlen(BLOCK_ELEMENTS) + 1);
        } else {
            shape->words = byte > 0x7f ? shape_mix(shape->words, byte) : shape->words;
            line = (Span){line.at + 1, line.len - 1};
        }
    }
}
