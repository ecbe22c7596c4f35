// What a running job's report says of attempts that are long over.
#include "tests/unit/engine/story.h"

STORY_SUITE(bygones);

static const AttemptSummary *first_attempt(double now) {
    const Report *report = diagnose(now);
    cr_assert_eq(report->attempts->len, 2);
    return &g_array_index(report->attempts, AttemptSummary, 0);
}

Test(bygones, an_old_attempt_reads_the_same_in_every_report) {
    launch(4, 4, 0);
    fail(1, 100, "Aicore kernel execute failed, device_id=1, fault kernel_name=Add_1");
    launch(4, 4, 200);
    g_autofree char *summary = g_strdup(first_attempt(300)->summary);
    const double moments[] = {9000, 9001, 0};
    for (size_t i = 0; i < G_N_ELEMENTS(moments); i++) {
        const AttemptSummary *attempt = first_attempt(moments[i]);
        cr_expect_str_eq(attempt->summary, summary);
        cr_expect_eq(attempt->ranks, 4);
        cr_expect_str_eq(attempt->devices->pdata[0], "n0 device-1");
    }
}

Test(bygones, a_line_that_arrives_late_still_counts) {
    launch(4, 4, 0);
    launch(4, 4, 200);
    cr_assert_eq(first_attempt(9000)->devices->len, 0);
    fail(2, 100, "Aicore kernel execute failed, device_id=2, fault kernel_name=Add_1");
    cr_assert_eq(first_attempt(9001)->devices->len, 1);
}
