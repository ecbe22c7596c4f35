#include <criterion/criterion.h>
#include <glib.h>

#include "common/span.h"

Test(span, not_found_passes_through_every_operation) {
    Span missing = span_after(span_of("rank[3]"), "size[");
    cr_assert_null(span_trim(span_until(span_skip(missing, 2), "]")).at);
    cr_assert_eq(span_int(missing, -1), -1);
    cr_assert_not(span_starts(missing, ""));
}

Test(span, until_stops_at_the_earliest_stop) {
    cr_assert(span_is(span_until(span_of("a,b]c"), "],"), "a"));
}

Test(span, split_keeps_empty_fields) {
    Span rest = span_of("a||b|"), field;
    const char *expected[] = {"a", "", "b", ""};
    size_t count = 0;
    for (; count < 4 && span_split(&rest, '|', &field); count++)
        cr_assert(span_is(field, expected[count]));
    cr_assert_eq(count, 4);
    cr_assert_not(span_split(&rest, '|', &field));
}

Test(span, integers) {
    cr_assert_eq(span_int(span_of(" 0000000000000012]"), -1), 12);
    cr_assert_eq(span_int(span_of("-7,"), 0), -7);
    cr_assert_eq(span_int(span_of("-"), 5), 5);
    cr_assert_eq(span_int(span_of("99999999999999999999"), -1), -1);
}

Test(span, find_agrees_with_memmem_at_every_length) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 20000; round++) {
        size_t text_len = g_rand_int_range(random, 1, 80), needle_len = g_rand_int_range(random, 0, 6);
        g_autofree char *bytes = g_malloc(needle_len + text_len);
        for (size_t i = 0; i < needle_len + text_len; i++)
            bytes[i] = "ab\xff"[g_rand_int_range(random, 0, 4)];
        Span needle = {bytes, needle_len}, text = {bytes + needle_len, text_len};
        cr_assert_eq(span_find(text, needle), memmem(text.at, text.len, needle.at, needle.len));
    }
}
