#include "common/text.h"

#include <errno.h>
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

// Every line of UTF-16 has a zero byte. Without one, the mark is two stray bytes.
static bool is_utf16(Span start) {
    return (span_starts(start, "\xff\xfe") || span_starts(start, "\xfe\xff")) && memchr(start.at, '\0', start.len);
}

static void convert_rest(TextDecoder *decoder) {
    char text[16384], *in = decoder->rest->str;
    gsize in_left = decoder->rest->len;
    for (int cause = E2BIG; in_left && cause != EINVAL;) {
        char *out = text;
        gsize out_left = sizeof text;
        cause = g_iconv(decoder->from_utf16, &in, &in_left, &out, &out_left) == (gsize)-1 ? errno : 0;
        decoder->take((Span){text, (size_t)(out - text)}, decoder->user);
        size_t invalid = cause == EILSEQ ? MIN(in_left, sizeof(gunichar2)) : 0;
        in += invalid;
        in_left -= invalid;
    }
    g_string_erase(decoder->rest, 0, in - decoder->rest->str);
}

void text_decoder_feed(Span bytes, void *user) {
    TextDecoder *decoder = user;
    if (!decoder->has_begun && is_utf16(bytes)) {
        GIConv converter = g_iconv_open("UTF-8", "UTF-16");
        decoder->from_utf16 = (intptr_t)converter == -1 ? NULL : converter;
        decoder->rest = g_string_new(NULL);
    }
    decoder->has_begun |= bytes.len > 0;
    if (!decoder->from_utf16) {
        decoder->take(bytes, decoder->user);
        return;
    }
    g_string_append_len(decoder->rest, bytes.at, (gssize)bytes.len);
    convert_rest(decoder);
}

void text_decoder_clear(TextDecoder *decoder) {
    g_clear_pointer(&decoder->from_utf16, g_iconv_close);
    if (decoder->rest)
        g_string_free(g_steal_pointer(&decoder->rest), TRUE);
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
