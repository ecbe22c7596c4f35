// Verdicts that depend on the present time and on how processes ended.
#include <signal.h>

#include "tests/unit/engine/scripted_job.h"

SCRIPTED_SUITE(running);

Test(running, a_kill_is_held_only_until_the_other_exits_could_have_arrived) {
    launch(8, 8, 0);
    exit_rank(5, 100, -1, SIGKILL);
    const Report *report = diagnose(100.2);
    cr_expect(only_finding(report)->tentative);
    cr_expect_neq(report->recheck_us, 0);
    const Finding *finding = only_finding(diagnose(102));
    cr_expect_not(finding->tentative);
    cr_expect_str_eq(g_array_index(finding->places, Place, 0).name, "n1 device-1");
}

Test(running, a_stop_that_goes_node_by_node_is_a_cancellation) {
    launch(12, 12, 0);
    for (int rank = 0; rank < 12; rank++) {
        int node = rank / 4;
        exit_rank(rank, 100 + node * 6, -1, SIGTERM);
        const Report *report = diagnose(102 + node * 6);
        cr_expect(!report->findings->len || only_finding(report)->tentative);
    }
    cr_expect_eq(diagnose(0)->state, VERDICT_CANCELLED);
}

Test(running, one_bug_on_every_rank_blames_no_card) {
    launch(8, 8, 0);
    for (int rank = 0; rank < 8; rank++)
        exit_rank(rank, 100 + rank, 1, 0);
    cr_expect_eq(only_finding(expect_culprits(UNKNOWN_DEVICE, 102))->action, ACTION_FIX_JOB);
}

Test(running, a_rank_that_leaves_early_is_blamed_only_once_others_wait_for_it) {
    launch(4, 4, 0);
    exit_rank(3, 100, 0, 0);
    cr_expect_eq(diagnose(500)->state, VERDICT_HEALTHY);
    for (int rank = 0; rank < 3; rank++)
        time_out(rank, 1936, "AllReduce", 5, NULL);
    cr_expect_str_eq(only_finding(expect_culprits("n0 device-3", 112))->reason, "exited");
}

Test(running, a_port_is_suspected_then_confirmed_and_forgotten_if_the_job_goes_on) {
    launch(8, 8, 0);
    set_port(6, 100, false);
    cr_expect(only_finding(diagnose(101))->tentative);
    cr_expect_eq(only_finding(diagnose(110))->state, VERDICT_SUSPECTED);
    cr_expect_eq(only_finding(diagnose(131))->state, VERDICT_CONFIRMED);
    set_port(6, 132, true);
    cr_expect_eq(diagnose(140)->state, VERDICT_HEALTHY);
}

Test(running, a_one_server_job_needs_no_port) {
    launch(4, 4, 0);
    set_port(2, 100, false);
    cr_expect_eq(diagnose(200)->state, VERDICT_HEALTHY);
}

Test(running, a_suspicion_expires_when_no_wait_follows) {
    launch(8, 8, 0);
    info(0, 700, "rank [s0/0]: rank [s1/1] status[STUCK] by rank [s1/1]");
    cr_expect(only_finding(diagnose(800))->tentative);
    cr_expect_eq(diagnose(3000)->state, VERDICT_HEALTHY);
}

Test(running, a_silent_node_is_confirmed_by_its_peers) {
    launch(12, 12, 0);
    go_silent(1, 100);
    cr_expect_eq(only_finding(diagnose(120))->state, VERDICT_SUSPECTED);
    lose_heartbeat(0, 131, 4);
    const Report *report = diagnose(140);
    cr_expect_eq(only_finding(report)->action, ACTION_DRAIN_NODE);
    cr_expect_str_eq(report->unheard->pdata[0], "n1");
}

Test(running, when_most_nodes_are_silent_none_is_blamed) {
    launch(12, 12, 0);
    go_silent(0, 100);
    go_silent(1, 100);
    cr_expect_eq(diagnose(130)->findings->len, 0);
}

Test(running, an_absent_rank_is_tentative_while_timeouts_still_arrive) {
    launch(4, 4, 0);
    for (int rank = 0; rank < 3; rank++)
        time_out(rank, 1936 + rank, "AllReduce", 5, NULL);
    cr_expect(only_finding(diagnose(1939))->tentative);
    cr_expect_not(only_finding(diagnose(1944))->tentative);
}

Test(running, a_trap_is_a_crash_of_the_job) {
    launch(8, 8, 0);
    exit_rank(6, 100, -1, SIGTRAP);
    cr_expect_eq(only_finding(diagnose(200))->action, ACTION_FIX_JOB);
}
