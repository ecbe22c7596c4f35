#include "common/walltime.h"

#include <glib.h>
#include <stdlib.h>
#include <time.h>

enum { JULIAN_DAY_OF_1970 = 719163 };

int64_t walltime_from_fields(int year, int month, int day, int hour, int minute, int second) {
    if (year < 1970 || year > 9998 || month < 1 || month > 12 || day < 1 || day > 31 || hour < 0 || hour > 23 ||
        minute < 0 || minute > 59 || second < 0 || second > 60 || (day > 28 && !g_date_valid_dmy(day, month, year)))
        return 0;
    // Not timegm, which takes a process-wide lock: this runs for every error line on every core.
    GDate date = {0};
    g_date_set_dmy(&date, day, month, year);
    int64_t days = g_date_get_julian(&date) - JULIAN_DAY_OF_1970;
    return (((days * 24 + hour) * 60 + minute) * 60 + second) * US_PER_S;
}

// Takes up to `most` digits from the front of `text` into `value`, and returns how many it took.
static int take_digits(Span *text, int most, int *value) {
    int taken = 0;
    for (*value = 0; taken < most && (size_t)taken < text->len && g_ascii_isdigit(text->at[taken]); taken++)
        *value = *value * 10 + text->at[taken] - '0';
    *text = span_skip(*text, (size_t)taken);
    return taken;
}

static bool fraction_follows(Span text) {
    return text.len > 1 && (text.at[0] == '.' || text.at[0] == ',') && g_ascii_isdigit(text.at[1]);
}

int walltime_take_fraction_us(Span *text) {
    if (!fraction_follows(*text))
        return 0;
    int value = 0, more = 0;
    *text = span_skip(*text, 1);
    int digits = take_digits(text, 6, &value);
    if (digits == 3 && fraction_follows(*text) && text->at[0] == '.') {
        *text = span_skip(*text, 1);
        take_digits(text, 3, &more);
        return value * 1000 + more;
    }
    take_digits(text, 3, &more);
    for (; digits < 6; digits++)
        value *= 10;
    return value;
}

int64_t walltime_parse(Span text, Span *rest) {
    int field[6];
    if (take_digits(&text, 4, &field[0]) != 4)
        return 0;
    for (int i = 1; i < 6; i++) {
        if (!text.len || g_ascii_isdigit(text.at[0]))
            return 0;
        text = span_skip(text, 1);
        if (!take_digits(&text, 2, &field[i]))
            return 0;
    }
    int64_t whole_us = walltime_from_fields(field[0], field[1], field[2], field[3], field[4], field[5]);
    if (!whole_us)
        return 0;
    int fraction_us = walltime_take_fraction_us(&text);
    if (rest)
        *rest = text;
    return whole_us + fraction_us;
}

int walltime_month(Span text) {
    static const char names[] = "janfebmaraprmayjunjulaugsepoctnovdec";
    for (int month = 0; month < 12 && text.len >= 3; month++)
        if (g_ascii_strncasecmp(text.at, names + month * 3, 3) == 0)
            return month + 1;
    return 0;
}

int64_t walltime_parse_ctime(Span text) {
    text = span_trim(span_skip(span_trim(text), 3));
    int month = walltime_month(text);
    text = span_skip(text, 3);
    int field[5];
    for (int i = 0; i < 5; i++) {
        text = span_trim(span_skip(text, 1));
        if (!take_digits(&text, 4, &field[i]))
            return 0;
    }
    return walltime_from_fields(field[4], month, field[0], field[1], field[2], field[3]);
}

static struct tm fields_of(int64_t wall_us) {
    time_t seconds = wall_us / US_PER_S;
    struct tm fields = {0};
    gmtime_r(&seconds, &fields);
    return fields;
}

WallText walltime_format(int64_t wall_us, char separator) {
    wall_us = CLAMP(wall_us, 0, INT64_C(253402300799) * US_PER_S);
    struct tm fields = fields_of(wall_us);
    WallText out;
    size_t len = strftime(out.text, sizeof out.text, "%Y-%m-%d %H:%M:%S", &fields);
    out.text[sizeof "YYYY-MM-DD" - 1] = separator;
    g_snprintf(out.text + len, sizeof out.text - len, ".%06d", (int)(wall_us % US_PER_S));
    return out;
}

WallText walltime_format_seconds(int64_t wall_us) {
    WallText out = walltime_format(wall_us, ' ');
    out.text[sizeof "YYYY-MM-DD hh:mm:ss" - 1] = '\0';
    return out;
}

int64_t year_nearest(int64_t wall_us, int64_t near_wall_us) {
    struct tm day = fields_of(wall_us);
    int near_year = fields_of(near_wall_us).tm_year + 1900;
    int64_t best_us = wall_us;
    for (int year = near_year - 1; year <= near_year + 1; year++) {
        int64_t whole_us = walltime_from_fields(year, day.tm_mon + 1, day.tm_mday, day.tm_hour, day.tm_min, day.tm_sec);
        int64_t moved_us = whole_us + wall_us % US_PER_S;
        if (whole_us && llabs(moved_us - near_wall_us) < llabs(best_us - near_wall_us))
            best_us = moved_us;
    }
    return best_us;
}
