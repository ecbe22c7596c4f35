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

Test(span, find_stays_within_the_span) {
    Span text = {"a\0bcd", 4};
    cr_assert_eq(span_find(text, span_of("bc")), text.at + 2);
    cr_assert_null(span_find(text, span_of("cd")));
    cr_assert_eq(span_find(text, SPAN_NONE), text.at);
    cr_assert_null(span_find(SPAN_NONE, span_of("")));
}
