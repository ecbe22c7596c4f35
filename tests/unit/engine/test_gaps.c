// Evidence with a hole in it: the report says what was not read, and what was read still counts.
#include <signal.h>

#include "tests/unit/engine/scripted_job.h"

SCRIPTED_SUITE(gaps);

enum { RANKS = 8 };

static void time_out_all_but(int spared) {
    for (int rank = 0; rank < RANKS; rank++)
        if (rank != spared)
            time_out(rank, 1936, "AllReduce", 5, NULL);
}

static void expect_one_gap(const Report *report, const char *node, const char *file, uint64_t lost) {
    cr_assert_eq(report->gaps->len, 1);
    const ReportGap *gap = &g_array_index(report->gaps, ReportGap, 0);
    cr_expect_str_eq(gap->node, node);
    cr_expect_str_eq(gap->file, file);
    cr_expect_str_eq(gap->reason, "was deleted before it was read");
    cr_expect_eq(gap->lost, lost);
}

Test(gaps, a_fault_that_was_read_stands_despite_a_gap_in_the_same_log) {
    launch(RANKS, RANKS, 0);
    lose_lines(5, 50, 120);
    fail(5, 100, "Device[1] lost heartbeat.");
    time_out_all_but(5);
    const Report *report = expect_culprits("n1 device-1", 113);
    cr_expect_str_eq(only_finding(report)->reason, "own-fault");
    cr_expect_eq(report->state, VERDICT_CONFIRMED);
    expect_one_gap(report, "n1", "/logs/plog-105.log", 120);
}

Test(gaps, a_victim_whose_timeout_was_read_is_not_suspected_for_its_gap) {
    launch(RANKS, RANKS, 0);
    lose_lines(1, 500, 7);
    time_out_all_but(6);
    const Report *report = expect_culprits("n1 device-2", 112);
    cr_expect_str_eq(only_finding(report)->reason, "absent");
    expect_one_gap(report, "n0", "/logs/plog-101.log", 7);
}

Test(gaps, an_exit_names_the_culprit_where_a_victims_timeout_was_lost) {
    launch(RANKS, RANKS, 0);
    exit_rank(6, 100, -1, SIGKILL);
    lose_lines(1, 1936, 0);
    for (int rank = 0; rank < RANKS; rank++)
        if (rank != 6 && rank != 1)
            time_out(rank, 1936, "AllReduce", 5, NULL);
    const Report *report = expect_culprits("n1 device-2", 112);
    cr_expect_str_eq(only_finding(report)->reason, "exited");
    expect_one_gap(report, "n0", "/logs/plog-101.log", 0);
}

Test(gaps, a_gap_alone_blames_nobody) {
    launch(RANKS, RANKS, 0);
    lose_lines(2, 50, 3);
    const Report *report = diagnose(60);
    cr_expect_lt(report->state, VERDICT_SUSPECTED, "%s", report->summary);
    expect_one_gap(report, "n0", "/logs/plog-102.log", 3);
}

Test(gaps, one_from_before_a_running_job_is_not_its_own) {
    lose_lines(2, -500, 3);
    launch(RANKS, RANKS, 0);
    cr_expect_eq(diagnose(60)->gaps->len, 0);
}
