#include "common/period.h"

#include "common/walltime.h"

int64_t duration_parse_s(const char *text) {
    static const struct {
        const char *name;
        int64_t seconds;
    } units[] = {{"s", 1}, {"m", 60}, {"h", 3600}, {"d", 86400}, {"w", 604800}};
    char *unit;
    int64_t count = g_ascii_strtoll(text, &unit, 10);
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (count > 0 && count < INT_MAX && g_ascii_strcasecmp(unit, units[i].name) == 0)
            return count * units[i].seconds;
    return 0;
}

// GLib reads only ISO 8601 with every field in full.
static char *completed(const char *text) {
    g_autoptr(GRegex) form =
        g_regex_new("^\\s*(\\d{4})[-/.](\\d\\d?)[-/.](\\d\\d?)(?:[T ](\\d\\d?):(\\d\\d)(?::(\\d\\d))?(\\S*))?\\s*$",
                    G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(form, text, 0, &match))
        return NULL;
    int fields[6];
    for (int i = 0; i < 6; i++) {
        g_autofree char *digits = g_match_info_fetch(match, i + 1);
        fields[i] = (int)span_int(span_of(digits), 0);
    }
    g_autofree char *rest = g_match_info_fetch(match, 7);
    return g_strdup_printf("%04d-%02d-%02dT%02d:%02d:%02d%s", fields[0], fields[1], fields[2], fields[3], fields[4],
                           fields[5], rest ?: "");
}

int64_t moment_parse_us(const char *text, GTimeZone *zone, int64_t now_us) {
    int64_t age_s = duration_parse_s(text);
    if (age_s)
        return age_s < now_us / US_PER_S ? now_us - age_s * US_PER_S : 1;
    g_autofree char *upper = g_ascii_strup(text, -1), *full = completed(upper);
    g_autoptr(GDateTime) time = full ? g_date_time_new_from_iso8601(full, zone) : NULL;
    return time ? MAX(g_date_time_to_unix(time) * US_PER_S + g_date_time_get_microsecond(time), 1) : 0;
}
