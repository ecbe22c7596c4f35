#include "agent/parse/regex.h"

GMatchInfo *regex_find(Regex *regex, Span text) {
    if (g_once_init_enter(&regex->compiled))
        g_once_init_leave(&regex->compiled, g_regex_new(regex->source, G_REGEX_RAW | G_REGEX_DUPNAMES, 0, NULL));
    g_autoptr(GMatchInfo) match = NULL;
    bool found = text.at && g_regex_match_full(regex->compiled, text.at, (gssize)text.len, 0, 0, &match, NULL);
    return found ? g_steal_pointer(&match) : NULL;
}

bool regex_occurs(Regex *regex, Span text) {
    g_autoptr(GMatchInfo) match = regex_find(regex, text);
    return match != NULL;
}

Span regex_group(const GMatchInfo *match, const char *name) {
    int start = -1, end = -1;
    if (!match || !g_match_info_fetch_named_pos(match, name, &start, &end) || start < 0)
        return SPAN_NONE;
    return (Span){g_match_info_get_string(match) + start, (size_t)(end - start)};
}

int regex_id(const GMatchInfo *match, const char *name) {
    return span_id(regex_group(match, name));
}
