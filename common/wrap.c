#include "common/wrap.h"

#include <glib.h>

static int width_of(gunichar character) {
    return g_unichar_iszerowidth(character) ? 0 : 1 + g_unichar_iswide(character);
}

int wrap_width(Span text) {
    int width = 0;
    for (const char *at = text.at; at < text.at + text.len; at = g_utf8_next_char(at))
        width += width_of(g_utf8_get_char(at));
    return width;
}

static bool opens(gunichar character) {
    GUnicodeType type = g_unichar_type(character);
    return type == G_UNICODE_OPEN_PUNCTUATION || type == G_UNICODE_INITIAL_PUNCTUATION;
}

static bool closes(gunichar character) {
    GUnicodeType type = g_unichar_type(character);
    return type == G_UNICODE_CLOSE_PUNCTUATION || type == G_UNICODE_FINAL_PUNCTUATION ||
           (type == G_UNICODE_OTHER_PUNCTUATION && character != '/');
}

// A device's name stays on one line, so that it can be searched for and copied. So does a path, even a Chinese one.
static bool may_break_at(const char *at, bool in_path) {
    if (*at == ' ')
        return at[-1] == ',' || at[-1] == '>' || g_unichar_iswide(g_utf8_get_char(g_utf8_prev_char(at))) ||
               !g_str_has_prefix(at, " device-");
    gunichar before = g_utf8_get_char(g_utf8_prev_char(at)), after = g_utf8_get_char(at);
    if (before == ' ' || opens(before) || closes(after) || g_unichar_iszerowidth(after))
        return false;
    return in_path ? g_unichar_iswide(before) && closes(before) : g_unichar_iswide(before) || g_unichar_iswide(after);
}

// What follows the command that starts at a backtick, and the punctuation after it; NULL unless it is one that fits.
static const char *command_end(const char *at, int widest) {
    enum { MOST_MARKS = 2 };
    const char *end = strpbrk(at + 1, "`\n");
    if (!end || *end != '`')
        return NULL;
    end++;
    for (int marks = 0; marks < MOST_MARKS && closes(g_utf8_get_char(end)); marks++)
        end = g_utf8_next_char(end);
    return wrap_width((Span){at, (size_t)(end - at)}) <= widest ? end : NULL;
}

// The end of the word that starts a text; NULL unless it holds a path and fits.
static const char *path_end(const char *text, int widest) {
    Span word = {text, 0};
    while (word.len <= (size_t)widest && g_ascii_isgraph(text[word.len]))
        word.len++;
    return word.len <= (size_t)widest && span_has(word, "/") && strchr(" \n", text[word.len]) ? text + word.len : NULL;
}

const char *wrap_line_end(const char *text, int width, int widest_command, int widest_path, bool in_command) {
    const char *last_break = NULL, *last_space = NULL, *at = text;
    bool in_path = false;
    int used = 0;
    while (*at && *at != '\n') {
        if (at > text && may_break_at(at, in_path)) {
            last_break = at;
            in_path = false;
        }
        last_space = at > text && *at == ' ' ? at : last_space;
        in_path = in_path || *at == '/';
        const char *whole = *at == '`' && !in_command ? command_end(at, widest_command) : NULL;
        const char *next = whole ?: g_utf8_next_char(at);
        in_command ^= *at == '`' && !whole;
        used += wrap_width((Span){at, (size_t)(next - at)});
        last_break = used > width ? last_break ?: last_space : last_break;
        if (used > width && !last_break && !whole && path_end(text, widest_path))
            return path_end(text, widest_path);
        if (used > width)
            return last_break ?: at == text || (whole && used <= widest_command) ? next : at;
        at = next;
    }
    return at;
}
