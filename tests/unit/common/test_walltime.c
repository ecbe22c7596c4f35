#include <criterion/criterion.h>

#include "common/walltime.h"

static const int64_t new_year_us = INT64_C(1767225600) * US_PER_S;

Test(walltime, reads_each_spelling) {
    cr_assert_eq(walltime_parse(span_of("2026-01-01-00:00:01.049.385 x"), NULL), new_year_us + 1049385);
    cr_assert_eq(walltime_parse(span_of("2026/01/01 00:00:01,049"), NULL), new_year_us + 1049000);
    cr_assert_eq(walltime_parse(span_of("2026-01-01 00:0:01.776654"), NULL), new_year_us + 1776654);
    cr_assert_eq(walltime_parse(span_of("2026-01-01T00:00:01.123456789Z"), NULL), new_year_us + 1123456);
    cr_assert_eq(walltime_parse_ctime(span_of("Thu Jan  1 00:00:30 2026")), new_year_us + 30 * US_PER_S);
}

Test(walltime, refuses_what_is_no_time) {
    cr_assert_eq(walltime_parse(span_of("2026-13-01-00:00:01"), NULL), 0);
    cr_assert_eq(walltime_parse(span_of("2026-02-29-00:00:01"), NULL), 0);
    cr_assert_eq(walltime_parse(span_of("9999-12-31-23:59:59.999999"), NULL), 0);
    cr_assert_eq(walltime_parse(span_of("2026-01"), NULL), 0);
    cr_assert_eq(walltime_parse_ctime(span_of("NA")), 0);
}

Test(walltime, formatting_and_parsing_agree_across_leap_years) {
    for (int64_t at_us = US_PER_S + 7; at_us < new_year_us * 3; at_us += 1234567 * US_PER_S)
        cr_assert_eq(walltime_parse(span_of(walltime_format(at_us, '-').text), NULL), at_us);
}
