// Lengths of time and moments, as people type them.
#pragma once

#include <glib.h>
#include <stdint.h>

// "90s", "30m", "2h", "7d" or "4w". 0 unless it is a positive number and a unit.
int64_t duration_parse_s(const char *text);

// Such a duration before `now_us`, or a date with or without a time: 2026-03-01, 2026/3/1 10:30, RFC 3339. One without
// an offset is in `zone`. Returns 0 if it is none of these.
int64_t moment_parse_us(const char *text, GTimeZone *zone, int64_t now_us);
