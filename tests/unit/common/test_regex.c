#include <criterion/criterion.h>

#include "common/regex.h"

Test(regex, a_dot_takes_every_byte_of_chinese_text) {
    // The second byte of this character is also a line break of Latin-1.
    static Regex regex = {.source = "^Error: (?<message>.+)$"};
    g_autoptr(RegexMatch) match = regex_find(&regex, span_of("Error: 内存不足 \xff"));
    cr_expect(span_is(regex_group(match, "message"), "内存不足 \xff"));
}

Test(regex, alternatives_share_names_and_matches_follow_each_other) {
    static Regex regex = {.source = "rank (?<rank>\\d+)|\\[(?<rank>\\d+)(?<mark>!)?\\]"};
    g_autoptr(RegexMatch) match = regex_find(&regex, span_of("[7] waits for rank 12, not for rank 99999999999"));
    cr_expect_null(regex_group(match, "mark").at);
    const int ranks[] = {7, 12, -1};
    for (size_t i = 0; i < G_N_ELEMENTS(ranks); i++, regex_find_next(&match)) {
        cr_assert_not_null(match);
        cr_expect_eq(regex_id(match, "rank"), ranks[i]);
    }
    cr_expect_null(match);
}

Test(regex, a_line_too_deep_for_the_compiled_code_still_matches) {
    static Regex regex = {.source = "^(?:(a)|b)*(?<end>z)$"};
    g_autofree char *run = g_strnfill(20000, 'a');
    g_autofree char *text = g_strconcat(run, "z", NULL);
    g_autoptr(RegexMatch) match = regex_find(&regex, span_of(text));
    cr_expect(span_is(regex_group(match, "end"), "z"));
}

Test(regex, a_bad_expression_says_where) {
    g_autoptr(GError) error = NULL;
    cr_assert_null(regex_new("ab(c", &error));
    cr_expect(g_str_has_suffix(error->message, "at byte 4"), "%s", error->message);
}
