// The time near the start of a log line, in any of the spellings that the sources use.
#pragma once

#include "common/span.h"

typedef struct {
    int64_t wall_us; // 0 if the line has none
    bool has_year;   // otherwise the year is a placeholder until stamp_wall_us
    bool has_offset;
    int64_t offset_us; // the printed distance from UTC
} Stamp;

Stamp stamp_find(Span line);
// A quick test of a line that still has its prefixes and colours. The times of a progress bar do not pass it.
bool stamp_may_be_in(Span raw);
// The same for a user's own strptime format, which the time at the start of any word may have.
Stamp stamp_find_custom(Span line, const char *format);

// The wall time. A stamp without a year gets the one that brings it closest to `near_wall_us`.
int64_t stamp_wall_us(Stamp stamp, int64_t near_wall_us);
