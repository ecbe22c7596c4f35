#include "common/catalog/pattern.h"

#include <string.h>

#include "common/each.h"
#include "common/text.h"

enum { MAX_CAPTURE_BYTES = 300 };

void pattern_free(Pattern *pattern) {
    g_ptr_array_unref(pattern->groups);
    if (pattern->regex)
        g_regex_unref(pattern->regex);
    g_free(pattern);
}

static const char *longest(Words words) {
    const char *best = *words;
    for (; *words; words++)
        if (strlen(*words) > strlen(best))
            best = *words;
    return best;
}

void pattern_add_anchors(const Pattern *pattern, bool multi_line, GPtrArray *anchors) {
    EACH (Word, group, pattern->groups)
        g_ptr_array_add(anchors, (void *)(multi_line && pattern->following_lines ? group[0] : longest(group)));
}

static Span first_lines(Span text, unsigned count) {
    Span rest = text, line;
    while (count && span_split(&rest, '\n', &line))
        count--;
    return rest.at ? (Span){text.at, text.len - rest.len} : text;
}

// Moves `text` past as many of the words as it holds in order, and returns the others.
static Words consume(Words words, Span *text) {
    for (; *words; words++) {
        Span rest = span_after(*text, *words);
        if (!rest.at)
            break;
        *text = rest;
    }
    return words;
}

bool pattern_matches(const Pattern *pattern, Span line, Span following, unsigned *reached) {
    *reached = 0;
    if (pattern->regex)
        return pattern_search(pattern->regex, line);

    Span window = first_lines(following, pattern->following_lines);
    bool starts_here = false;
    size_t used = 0;
    EACH (Word, group, pattern->groups) {
        Span here = line, below = window;
        Words left = consume(group, &here);
        starts_here |= left != group;
        if (*consume(left, &below))
            return false;
        used = MAX(used, window.len - below.len);
    }
    Span rest = used ? (Span){window.at, used} : SPAN_NONE, skipped;
    while (span_split(&rest, '\n', &skipped))
        ++*reached;
    return starts_here;
}

GRegex *pattern_compile_regex(const char *text, GError **error) {
    return g_regex_new(text, G_REGEX_RAW, 0, error);
}

bool pattern_search(const GRegex *regex, Span line) {
    return line.at && g_regex_match_full(regex, line.at, (gssize)line.len, 0, 0, NULL, NULL);
}

GHashTable *pattern_capture(const GRegex *regex, Span line) {
    g_autoptr(GMatchInfo) found = NULL;
    if (!g_regex_match_full(regex, line.at, (gssize)line.len, 0, 0, &found, NULL))
        return NULL;
    GHashTable *values = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    // GRegex cannot list the names of its groups.
    for (Span rest = span_of(g_regex_get_pattern(regex)); (rest = span_after(rest, "(?P<")).at;) {
        g_autofree char *name = g_strndup(rest.at, span_until(rest, ">").len);
        g_autofree char *value = g_match_info_fetch_named(found, name);
        if (value && *value)
            g_hash_table_insert(values, g_steal_pointer(&name), text_clean(span_of(value), MAX_CAPTURE_BYTES));
    }
    return values;
}
