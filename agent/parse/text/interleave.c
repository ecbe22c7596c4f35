// Python writes an exception's class, its colon, its message and the newline one by one, so ranks that fail together
// mix them: "AssertionErrorAssertionError: : too longtoo long".
#include <string.h>

#include "agent/parse/text/console.h"
#include "common/each.h"
#include "common/regex.h"

// A shorter text may repeat itself by chance, as "11" does.
enum { SHORTEST_MESSAGE = 4, MOST_WRITERS = 16, MESSAGE_WITHIN_LINES = 4 };

static Span first_of_repeats(Span text) {
    for (size_t count = MOST_WRITERS; count > 1; count--) {
        size_t len = text.len / count;
        if (len >= SHORTEST_MESSAGE && len * count == text.len && memcmp(text.at, text.at + len, text.len - len) == 0)
            return (Span){text.at, len};
    }
    return text;
}

static Span without_colons(Span text) {
    while (span_starts(text, ": ") || span_is(text, ":"))
        text = span_skip(text, 2);
    return text;
}

// What another writer's newline cut off from the class. That line is emptied.
static char *take_message_below(TextLine *line, const TextLine *end) {
    for (TextLine *below = line + 1; below < end && below - line <= MESSAGE_WITHIN_LINES; below++) {
        if (!g_str_has_prefix(below->text, ": "))
            continue;
        Span message = first_of_repeats(without_colons(span_of(below->text)));
        char *copy = g_strndup(message.at, message.len);
        *below->text = '\0';
        return copy;
    }
    return NULL;
}

// Without the other writers' classes, which may stand anywhere in it.
static char *without_class(Span text, Span class) {
    g_autoptr(GString) rest = g_string_new_len(text.at, (gssize)text.len);
    g_autofree char *name = g_strndup(class.at, class.len), *heading = g_strconcat(name, ": ", NULL);
    g_string_replace(rest, heading, "", 0);
    g_string_replace(rest, name, "", 0);
    Span message = first_of_repeats(without_colons(span_of(rest->str)));
    return g_strndup(message.at, message.len);
}

// "RuntimeError: KeyError: 'a'" and "ValueError: Caught ValueError in a worker" are one writer's.
static bool is_tangled(Span class, Span others, Span rest) {
    if (others.len || span_starts(rest, ": : "))
        return true;
    const char *again = span_find(rest, class), *end = rest.at + rest.len;
    return again && ((g_ascii_islower(again[-1]) &&
                      span_starts((Span){again + class.len, (size_t)(end - again) - class.len}, ": ")) ||
                     (again + class.len < end && g_ascii_islower(again[class.len]) && again == rest.at + 2));
}

void console_untangle(GArray *lines) {
    static Regex exception = {.source = "^(?<class>(?>[\\w.]{0,100}?(?:Error|Exception)))"
                                        "(?<others>(?:\\k<class>|[A-Z][a-z]+Error)*+)(?<rest>(?::.*)?)$"};
    const TextLine *end = &g_array_index(lines, TextLine, lines->len);
    EACH_IN_ARRAY (TextLine, line, lines) {
        bool may_be_one = strstr(line->text, "Error") || strstr(line->text, "Exception");
        g_autoptr(RegexMatch) match = may_be_one ? regex_find(&exception, span_of(line->text)) : NULL;
        if (!match)
            continue;
        Span class = regex_group(match, "class"), rest = regex_group(match, "rest");
        g_autofree char *message = !without_colons(rest).len ? take_message_below(line, end) : NULL;
        if (!message && !is_tangled(class, regex_group(match, "others"), rest))
            continue;
        message = message ?: without_class(rest, class);
        char *text = g_strdup_printf("%.*s%s%s", (int)class.len, class.at, *message ? ": " : "", message);
        g_free(line->text);
        line->text = text;
    }
}
