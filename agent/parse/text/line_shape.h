// A line as its words, its numbers and its time, by which the repeats of a message are known without reading them.
#pragma once

#include "common/span.h"

enum { SHAPE_NUMBERS = 48 };

typedef struct {
    // A hash of the words without a digit, and of any numbers past SHAPE_NUMBERS. Punctuation, blanks and the blocks
    // of a progress bar are left out.
    uint64_t words;
    int64_t time_of_day_us; // of its first hh:mm:ss, or -1
    unsigned count;
    uint32_t numbers[SHAPE_NUMBERS]; // a hash of each word with a digit, apart from minutes and seconds
} LineShape;

void line_shape_read(Span line, LineShape *shape);

static inline uint64_t shape_mix(uint64_t hash, uint64_t value) {
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}
