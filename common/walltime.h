// Zoneless wall-clock times, held as microseconds counted as if they were UTC. Nothing here reads a clock.
#pragma once

#include "common/span.h"

#define US_PER_S INT64_C(1000000)
#define US_PER_HOUR (3600 * US_PER_S)
#define US_PER_DAY (24 * US_PER_HOUR)

// Returns 0 for a date or time that cannot be.
int64_t walltime_from_fields(int year, int month, int day, int hour, int minute, int second);

// Reads year, month, day, hour, minute, second and an optional fraction from the start of `text`, with any one
// character between them: 2026-01-01-10:30:36.049.385, 2026/01/01 10:30:36,049, 2026-01-01T10:0:34.776654.
// Returns 0 if there is none. `rest` (may be NULL) gets what follows.
int64_t walltime_parse(Span text, Span *rest);

// Takes a fraction of a second, such as ".049.385" or ",049", from the start of `text`. Returns 0 if there is none.
int walltime_take_fraction_us(Span *text);

// Reads "Thu Jan  1 10:00:30 2026" from the start of `text`. Returns 0 if there is none.
int64_t walltime_parse_ctime(Span text);

// 1 to 12 for text that starts with an English month's first three letters, in any case; else 0.
int walltime_month(Span text);

typedef struct {
    char text[40];
} WallText;

// "2026-01-01 10:30:36.049385", with `separator` between date and time.
WallText walltime_format(int64_t wall_us, char separator);
// "2026-01-01 10:30:36".
WallText walltime_format_seconds(int64_t wall_us);

// The same day and time of day as `wall_us`, in the year that brings it closest to `near_wall_us`.
int64_t year_nearest(int64_t wall_us, int64_t near_wall_us);
