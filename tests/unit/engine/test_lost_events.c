// Verdicts after the aggregator or an agent has lost events.
#include <signal.h>

#include "agent/uplink/sent.h"
#include "aggregator/store/events.h"
#include "tests/unit/engine/scripted_job.h"

SCRIPTED_SUITE(lost_events);

enum { RANKS = 8 };

static void time_out_all_but(int count, int spared) {
    for (int rank = 0; rank < count; rank++)
        if (rank != spared)
            time_out(rank, 1936, "AllReduce", 5, NULL);
}

static void expect_no_blame(const Report *report) {
    cr_expect_eq(report->state, VERDICT_UNDETERMINED, "%s", report->summary);
    for (unsigned i = 0; i < report->findings->len; i++)
        cr_expect_eq(((const Finding *)report->findings->pdata[i])->places->len, 0, "%s", report->summary);
}

Test(lost_events, a_damaged_block_excuses_silence_until_the_agent_has_sent_everything_since) {
    launch(RANKS, RANKS, 0);
    time_out_all_but(RANKS, 6);
    state_gap(1, 5, SENT_AGAIN_GAP(100));
    state_gap(1, 0, DAMAGED_BLOCK_GAP(200));
    expect_no_blame(diagnose(0));
    state_gap(0, 6, SENT_AGAIN_GAP(300));
    expect_no_blame(diagnose(0));
    state_gap(1, 6, SENT_AGAIN_GAP(300));
    cr_expect_eq(expect_culprits("n1 device-2", 112)->state, VERDICT_CONFIRMED);
}

Test(lost_events, what_the_agent_no_longer_has_is_never_made_up_for) {
    launch(RANKS, RANKS, 0);
    time_out_all_but(RANKS, 6);
    state_gap(1, 1936, NOT_KEPT_GAP);
    state_gap(1, 1937, SENT_AGAIN_GAP(300));
    expect_no_blame(diagnose(0));
}

Test(lost_events, a_node_that_has_not_sent_again_is_neither_healthy_nor_blamed) {
    launch(4, RANKS, 0);
    state_gap(0, 5, SENT_AGAIN_GAP(100));
    expect_no_blame(diagnose(60));
    time_out_all_but(4, -1);
    expect_no_blame(diagnose(0));
}

Test(lost_events, a_job_that_was_sent_again_whole_is_healthy) {
    launch(RANKS, RANKS, 0);
    state_gap(0, 5, SENT_AGAIN_GAP(100));
    cr_expect_eq(diagnose(60)->state, VERDICT_HEALTHY);
}

Test(lost_events, a_job_of_unknown_size_may_have_lost_its_failed_rank) {
    start_worker(0, 0);
    start_worker(1, 0);
    exit_rank(0, 50, 0, 0);
    exit_rank(1, 50, 0, 0);
    cr_expect_eq(diagnose(0)->state, VERDICT_HEALTHY);
    state_gap(0, 50, SENT_AGAIN_GAP(100));
    expect_no_blame(diagnose(0));
}

Test(lost_events, a_rank_that_is_gone_while_the_others_run_is_suspected) {
    launch(RANKS, RANKS, 0);
    presume_exit(6, 100);
    const Finding *finding = only_finding(diagnose(200));
    cr_expect_eq(finding->state, VERDICT_SUSPECTED);
    cr_expect_str_eq(g_array_index(finding->places, Place, 0).name, "n1 device-2");
}

Test(lost_events, of_several_that_are_gone_none_is_blamed) {
    launch(RANKS, RANKS, 0);
    presume_exit(5, 100);
    presume_exit(6, 100);
    expect_no_blame(diagnose(200));
    cr_expect(strstr(diagnose(200)->summary, "2 ranks ended unseen"));
    for (int rank = 0; rank < RANKS; rank++)
        if (rank != 5 && rank != 6)
            exit_rank(rank, 102, -1, SIGTERM);
    expect_no_blame(diagnose(0));
}

Test(lost_events, as_many_as_a_server_has_are_no_server) {
    launch(RANKS, RANKS, 0);
    for (int rank = 2; rank < 6; rank++)
        presume_exit(rank, 100);
    expect_no_blame(diagnose(200));
}

Test(lost_events, one_that_is_gone_when_the_others_have_finished_is_not) {
    launch(RANKS, RANKS, 0);
    presume_exit(6, 101);
    for (int rank = 0; rank < RANKS; rank++)
        if (rank != 6)
            exit_rank(rank, rank ? 100 : 160, 0, 0);
    expect_no_blame(diagnose(0));
}
