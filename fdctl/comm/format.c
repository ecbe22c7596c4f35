#include "fdctl/comm/format.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

enum { MOST_RANGES = 8 };

const char *ranks_phrase(Pool *pool, const GArray *ranks) {
    g_autoptr(GString) text = g_string_new(NULL);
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
        return phrase(pool, "ranks %s and %u more", text->str, ranks->len - first);
    return ranks->len == 1 ? phrase(pool, "rank %d", ids[0]) : phrase(pool, "ranks %s", text->str);
}

const char *rank_phrase(Pool *pool, const ProfileRank *rank) {
    if (!*rank->host || rank->device == NO_RANK)
        return phrase(pool, "rank %d", rank->id);
    return phrase(pool, "rank %d (%s device %d)", rank->id, rank->host, rank->device);
}

const char *operators_phrase(Pool *pool, guint count, guint total) {
    return total == 1 ? N_("the only operator") : phrase(pool, "%u of %u operators", count, total);
}

static const char *join(Pool *pool, const char *first, const char *second, const char *in_english,
                        const char *in_chinese) {
    g_autofree char *english = g_strconcat(first, in_english, second, NULL);
    g_autofree char *chinese = g_strconcat(phrase_chinese(pool, first), in_chinese, phrase_chinese(pool, second), NULL);
    return phrase_pair(pool, english, chinese);
}

const char *sentences_join(Pool *pool, const char *first, const char *second) {
    return second ? join(pool, first, second, " ", "") : first;
}

const char *list_append(Pool *pool, const char *list, const char *item) {
    return join(pool, list, item, ", ", "、");
}

const char *phrase_for_error(const Pool *pool, const char *text) {
    return language_get() == LANGUAGE_CHINESE ? phrase_chinese(pool, text) : text;
}

void json_add_sentence(cJSON *object, const char *key, Pool *pool, const char *text) {
    g_autofree char *capitalised = g_strdup(text);
    capitalised[0] = g_ascii_toupper(capitalised[0]);
    json_add_phrase(object, key, pool, phrase_pair(pool, capitalised, phrase_chinese(pool, text)));
}

void json_add_sentences(cJSON *object, const char *key, const Pool *pool, const GPtrArray *texts) {
    g_autofree const char **terminated = g_new0(const char *, texts->len + 1);
    for (guint i = 0; i < texts->len; i++)
        terminated[i] = texts->pdata[i];
    json_add_phrases(object, key, pool, terminated);
}

static NumberText with_unit(double value, int decimals, const char *unit) {
    NumberText number;
    g_snprintf(number.text, sizeof number.text, "%.*f%s", decimals, value, unit);
    return number;
}

NumberText duration_text(double ms) {
    if (ms >= 600000)
        return with_unit(ms / 60000, 1, " min");
    if (ms >= 1000)
        return with_unit(ms / 1000, 2, " s");
    if (ms >= 0.1)
        return with_unit(ms, ms < 10 ? 2 : 1, " ms");
    if (ms >= 0.001)
        return with_unit(ms * 1000, 0, " us");
    if (ms > 0)
        return (NumberText){"<1 us"};
    return (NumberText){"0 ms"};
}

NumberText size_text(double mb) {
    if (mb >= 10000)
        return with_unit(mb / 1000, 1, " GB");
    if (mb >= 1)
        return with_unit(mb, 1, " MB");
    return mb >= 0.001 ? with_unit(mb * 1000, 1, " kB") : with_unit(mb * 1e6, 0, " B");
}

NumberText bandwidth_text(double gb_per_s) {
    bool is_tiny = gb_per_s > 0 && gb_per_s < 0.1;
    return with_unit(gb_per_s, is_tiny ? 1 - (int)floor(log10(gb_per_s)) : 2, " GB/s");
}

NumberText percent_text(double share) {
    if (share > 0 && share < 0.01)
        return (NumberText){"<1%"};
    return with_unit(100 * share, 0, "%");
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
