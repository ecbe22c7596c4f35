#include <criterion/criterion.h>

#include "common/json.h"
#include "common/text.h"

Test(text, terminal_controls_do_not_survive) {
    g_autofree char *shown = text_printable("a\x1b[2Jb\r\n\xc2\x9b-\xff");
    cr_assert_str_eq(shown, "a?[2Jb?\n?-\xef\xbf\xbd");
}

Test(text, a_cut_inside_a_character_stays_valid) {
    g_autofree char *clean = text_clean(span_of("a\xe4\xb8\xad"), 2);
    cr_assert_str_eq(clean, "a\xef\xbf\xbd");
}

Test(json, errors_give_the_line) {
    g_autoptr(GError) error = NULL;
    cr_assert_null(json_parse(span_of("{\n\"a\": 1,\n oops}"), &error));
    cr_assert(g_str_has_prefix(error->message, "line 3"));
}

Test(json, deep_nesting_is_refused_but_brackets_in_strings_are_not) {
    g_autofree char *opening = g_strnfill(65, '['), *closing = g_strnfill(65, ']');
    g_autofree char *deep = g_strconcat(opening, closing, NULL), *quoted = g_strconcat("\"", opening, "\"", NULL);
    cr_assert_null(json_parse(span_of(deep), NULL));
    g_autoptr(cJSON) string = json_parse(span_of(quoted), NULL);
    cr_assert(cJSON_IsString(string));
}

Test(text, decoding_drops_byte_order_marks_and_keeps_every_other_byte) {
    static const char joined[] = "\uFEFF\uFEFFone\n\uFEFFtwo\0\xff";
    g_autoptr(GString) text = text_decode((Span){joined, sizeof joined - 1}), empty = text_decode(SPAN_NONE);
    cr_assert_eq(text->len, 9);
    cr_assert_arr_eq(text->str, "one\ntwo\0\xff", 9);
    cr_assert_str_eq(empty->str, "");
}

static void append(Span text, void *whole) {
    g_string_append_len(whole, text.at, (gssize)text.len);
}

Test(text, utf16_is_converted_wherever_its_pieces_are_cut) {
    // "a", a Chinese character, an emoji, half of another, and a newline.
    static const char bytes[] = "\xff\xfe\x61\0\x19\x95\x3d\xd8\0\xde\x3d\xd8\n";
    for (size_t cut = 4; cut <= sizeof bytes; cut++) {
        g_autoptr(GString) text = g_string_new(NULL);
        g_auto(TextDecoder) decoder = {.take = append, .user = text};
        text_decoder_feed((Span){bytes, cut}, &decoder);
        text_decoder_feed((Span){bytes + cut, sizeof bytes - cut}, &decoder);
        cr_expect_str_eq(text->str, "a\u9519\U0001F600\n", "cut at %zu", cut);
    }
}
