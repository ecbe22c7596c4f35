#include "agent/parse/text/stamp.h"

#include <string.h>
#include <time.h>

#include "common/regex.h"
#include "common/walltime.h"

// A time further in than this belongs to the message, not to the line.
enum { STAMP_WITHIN_BYTES = 96 };
// A leap year, so that every day exists.
enum { PLACEHOLDER_YEAR = 2000 };

#define MONTH_NAME "(?<name>Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) +(?<day>\\d\\d?) "

static Regex formats = {
    .source = "(?<![\\w.])(?:"
              "(?<year>\\d{4})[-/](?<month>\\d\\d?)[-/](?<day>\\d\\d?)[-T_ ]" // CANN, ISO 8601, Python, MindCluster
              "|" MONTH_NAME "(?:(?<year>\\d{4}) )?"                          // syslog, dmesg -T, switch
              "|[IWEF](?<month>\\d\\d?)(?<day>\\d\\d) "                       // glog: Volcano, PyTorch
              "|(?<month>\\d\\d)-(?<day>\\d\\d) "                             // vLLM
              ")(?<hour>\\d\\d?):(?<minute>\\d\\d?):(?<second>\\d\\d)"
              "(?<fraction>[.,](?:\\d{3}\\.\\d{3}|\\d+))?"
              "(?:(?<utc>Z)|(?<sign>[-+])(?<zone_hour>\\d\\d):?(?<zone_minute>\\d\\d)| (?<year>\\d{4})(?=\\]))?",
};

static Span line_start(Span line) {
    return (Span){line.at, MIN(line.len, STAMP_WITHIN_BYTES)};
}

Stamp stamp_find(Span line) {
    g_autoptr(RegexMatch) match = regex_find(&formats, line_start(line));
    if (!match)
        return (Stamp){0};
    int year = regex_id(match, "year");
    int month = MAX(regex_id(match, "month"), walltime_month(regex_group(match, "name")));
    int64_t whole_us =
        walltime_from_fields(year < 0 ? PLACEHOLDER_YEAR : year, month, regex_id(match, "day"), regex_id(match, "hour"),
                             regex_id(match, "minute"), regex_id(match, "second"));
    if (!whole_us)
        return (Stamp){0};
    Span fraction = regex_group(match, "fraction");
    Stamp stamp = {.wall_us = whole_us + walltime_take_fraction_us(&fraction), .has_year = year >= 0};
    Span sign = regex_group(match, "sign");
    stamp.has_offset = sign.at || regex_group(match, "utc").at;
    if (sign.at)
        stamp.offset_us = (span_is(sign, "-") ? -60 : 60) * US_PER_S *
                          (regex_id(match, "zone_hour") * 60 + regex_id(match, "zone_minute"));
    return stamp;
}

bool stamp_may_be_in(Span raw) {
    static Regex after_date = {.source = ":(?<=[-T_ m\\xa0]\\d:|[-T_ m\\xa0]\\d\\d:)\\d\\d?:\\d\\d"};
    return regex_occurs(&after_date, raw);
}

Stamp stamp_find_custom(Span line, const char *format) {
    g_autofree char *text = g_strndup(line.at, line_start(line).len);
    // strptime lacks Python's %f, which can only follow the seconds.
    g_autofree char *whole_seconds = g_strndup(format, span_before(span_of(format), "%f").len ?: strlen(format));
    for (const char *at = text; *at; at++) {
        struct tm fields = {.tm_year = PLACEHOLDER_YEAR - 1900};
        if ((at > text && g_ascii_isalnum(at[-1])) || !strptime(at, whole_seconds, &fields))
            continue;
        return (Stamp){.wall_us = walltime_from_fields(fields.tm_year + 1900, fields.tm_mon + 1, fields.tm_mday,
                                                       fields.tm_hour, fields.tm_min, fields.tm_sec),
                       .has_year = fields.tm_year + 1900 != PLACEHOLDER_YEAR};
    }
    return (Stamp){0};
}

int64_t stamp_wall_us(Stamp stamp, int64_t near_wall_us) {
    return stamp.has_year || !stamp.wall_us ? stamp.wall_us : year_nearest(stamp.wall_us, near_wall_us);
}
