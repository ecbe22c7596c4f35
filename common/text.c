#include "common/text.h"

#include <string.h>

// Files that were joined hold several. Each removal moves the rest of the text, so their number needs a bound.
enum { MOST_MARKS = 64 };

GString *text_decode(Span bytes) {
    GString *text = g_string_new_len(bytes.at, (gssize)bytes.len);
    g_string_replace(text, "\uFEFF", "", MOST_MARKS);
    return text;
}

GString *text_read_file(const char *path, GError **error) {
    g_autofree char *bytes = NULL;
    gsize size = 0;
    return g_file_get_contents(path, &bytes, &size, error) ? text_decode((Span){bytes, size}) : NULL;
}

char *text_clean(Span text, size_t limit) {
    return g_utf8_make_valid(text.at ? text.at : "", (gssize)MIN(text.len, limit));
}

char *text_printable(const char *text) {
    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *shown = g_string_sized_new(strlen(valid));
    for (const char *at = valid; *at; at = g_utf8_next_char(at)) {
        gunichar character = g_utf8_get_char(at);
        if (character == '\t')
            character = ' ';
        else if (character != '\n' && !g_unichar_isprint(character))
            character = '?';
        g_string_append_unichar(shown, character);
    }
    return g_string_free(shown, FALSE);
}

char *text_one_line(const char *text) {
    return g_strdelimit(text_printable(text), "\n", ' ');
}

int text_compare_natural(const char *a, const char *b) {
    return strverscmp(a, b);
}

static int compare_elements(const void *a, const void *b) {
    return text_compare_natural(*(const char *const *)a, *(const char *const *)b);
}

void text_sort_natural(GPtrArray *texts) {
    g_ptr_array_sort(texts, compare_elements);
}
