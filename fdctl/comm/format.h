// Ranks, durations and numbers as findings and output files spell them.
#pragma once

#include <stdint.h>

#include "fdctl/comm/profile.h"

// "rank 3" or "ranks 0-3, 7", from ascending ints. A long list is cut short.
char *ranks_phrase(const GArray *ranks);
// "rank 5 (node1 device 1)", as far as that is known.
char *rank_phrase(const ProfileRank *rank);

typedef struct {
    char text[48];
} NumberText;
// "0.25 ms", "40.4 ms" or "4.30 s". Use it in place: duration_text(ms).text.
NumberText duration_text(double ms);

// With up to nine decimals and at least one: 0.0, 8.388608.
NumberText format_number(double value);
// Nanoseconds as microseconds, exactly.
NumberText format_us(int64_t ns);
