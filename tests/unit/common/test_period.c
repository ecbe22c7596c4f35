#include <criterion/criterion.h>

#include "common/period.h"
#include "common/walltime.h"

#define MARCH_FIRST_US (INT64_C(1772323200) * US_PER_S)

static int64_t moment(const char *text) {
    g_autoptr(GTimeZone) beijing = g_time_zone_new_offset(8 * 3600);
    return moment_parse_us(text, beijing, MARCH_FIRST_US);
}

Test(period, a_moment_reads_the_same_however_it_is_spelt) {
    const char *const spellings[] = {"2026-03-01T00:00:00Z", "2026-03-01t00:00:00.000000z", "2026-03-01 08:00",
                                     "2026/3/1 8:00:00",     " 2026.03.01 08:00 ",          "2026-03-01T01:00+01:00"};
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++)
        cr_expect_eq(moment(spellings[i]), MARCH_FIRST_US, "%s", spellings[i]);
    cr_expect_eq(moment("2026-03-01"), MARCH_FIRST_US - 8 * US_PER_HOUR);
    cr_expect_eq(moment("2W"), MARCH_FIRST_US - 14 * US_PER_DAY);
    cr_expect_eq(moment("2000000000w"), 1);
}

Test(period, what_is_ambiguous_or_cannot_be_is_refused) {
    const char *const texts[] = {"", "7", "0d", "-1d", "1.5h", "03/01/2026", "2026-02-30", "2026-03-01 25:00", "\xff"};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        cr_expect_eq(moment(texts[i]), 0, "%s", texts[i]);
}
