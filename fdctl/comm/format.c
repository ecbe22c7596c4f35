#include "fdctl/comm/format.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

enum { MOST_RANGES = 8 };

char *ranks_phrase(const GArray *ranks) {
    GString *text = g_string_new(ranks->len == 1 ? "rank " : "ranks ");
    const int *ids = (const int *)(void *)ranks->data;
    guint first = 0;
    for (int ranges = 0; first < ranks->len && ranges < MOST_RANGES; ranges++) {
        guint last = first;
        while (last + 1 < ranks->len && ids[last + 1] - 1 == ids[last])
            last++;
        g_string_append_printf(text, "%s%d", first ? ", " : "", ids[first]);
        if (last > first)
            g_string_append_printf(text, "%s%d", last > first + 1 ? "-" : ", ", ids[last]);
        first = last + 1;
    }
    if (first < ranks->len)
        g_string_append_printf(text, " and %u more", ranks->len - first);
    return g_string_free(text, FALSE);
}

char *rank_phrase(const ProfileRank *rank) {
    if (!*rank->host || rank->device == NO_RANK)
        return g_strdup_printf("rank %d", rank->id);
    return g_strdup_printf("rank %d (%s device %d)", rank->id, rank->host, rank->device);
}

NumberText duration_text(double ms) {
    NumberText duration;
    if (ms >= 1000)
        g_snprintf(duration.text, sizeof duration.text, "%.2f s", ms / 1000);
    else
        g_snprintf(duration.text, sizeof duration.text, "%.*f ms", ms < 10 ? 2 : 1, ms);
    return duration;
}

// Millions of numbers are written. With snprintf, `fdctl comm -m all` on the JSON profiles of 8 ranks and 1,500 layers
// from tests/profiles.py takes 0.18 s of CPU instead of 0.13 s (the median of nine runs).
static NumberText format_fixed(bool negative, uint64_t whole, uint32_t fraction, int decimals) {
    for (; decimals > 1 && fraction % 10 == 0; decimals--)
        fraction /= 10;
    char digits[sizeof(NumberText)], *end = digits + sizeof digits, *at = end;
    *--at = '\0';
    for (; decimals--; fraction /= 10)
        *--at = '0' + fraction % 10;
    *--at = '.';
    do
        *--at = '0' + whole % 10;
    while (whole /= 10);
    if (negative)
        *--at = '-';
    NumberText number;
    memcpy(number.text, at, end - at);
    return number;
}

NumberText format_number(double value) {
    enum { BILLION = 1000000000 };
    double size = isfinite(value) ? fmin(fabs(value), 1e18) : 0;
    uint64_t whole = (uint64_t)size, billionths = (uint64_t)lrint((size - whole) * BILLION);
    return format_fixed(value < 0 && (whole || billionths), whole + billionths / BILLION, billionths % BILLION, 9);
}

NumberText format_us(int64_t ns) {
    uint64_t size = ns < 0 ? -(uint64_t)ns : (uint64_t)ns;
    return format_fixed(ns < 0, size / 1000, size % 1000, 3);
}
