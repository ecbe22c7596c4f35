#include "common/limits.h"
#include "tests/unit/fleet/rig.h"

TestSuite(life, .init = rig_open, .fini = rig_close);

static JobEnd end_of(const char *id) {
    return job_named(id)->record.end;
}

Test(life, a_job_ends_when_its_last_process_is_gone) {
    send_start("a", "j", "p", 1);
    send_start("b", "j", "p", 1);
    send_exit("b", "j", "p");
    rig_pass(100, "a");
    cr_assert_eq(end_of("j"), JOB_RUNNING);
    cr_assert_eq(stored("j", FD__EVENT__FACT_NODE_STATE), 0, "b fell silent only after it had left the job");
    send_exit("a", "j", "p");
    rig_pass(1, "a");
    cr_assert_eq(end_of("j"), JOB_EXITED);
}

Test(life, an_ended_job_leaves_memory_and_returns_for_late_evidence) {
    send_start("a", "j", "p", 1);
    send_exit("a", "j", "p");
    rig_pass(125, "a");
    cr_assert_eq(g_hash_table_size(fleet_jobs(fleet)), 0);
    send_error("a", "j", "p");
    cr_assert_eq(end_of("j"), JOB_EXITED);
    cr_assert(job_named("j")->record.stale);
    send_start("a", "j", "q", 1);
    cr_assert_eq(end_of("j"), JOB_RUNNING);
    cr_assert_eq(job_named("j")->live, 1);
}

Test(life, silence_is_told_then_ends_the_job_and_is_taken_back) {
    send_start("a", "j", "p", 1);
    send_start("b", "j", "p", 1);
    rig_pass(17, "a");
    cr_assert_eq(stored("j", FD__EVENT__FACT_NODE_STATE), 0);
    rig_pass(100, "a");
    cr_assert_eq(stored("j", FD__EVENT__FACT_NODE_STATE), 1);
    cr_assert_eq(end_of("j"), JOB_RUNNING);
    send_exit("a", "j", "p");
    rig_pass(1, "a");
    cr_assert_eq(end_of("j"), JOB_SILENT);
    rig_pass(600, "a");
    rig_restart();
    rig_pass(1, "b");
    cr_assert_eq(end_of("j"), JOB_RUNNING);
    cr_assert_eq(stored("j", FD__EVENT__FACT_NODE_STATE), 2);
}

Test(life, nobody_is_silent_just_after_our_own_restart_or_a_clock_step) {
    send_start("a", "j", "p", 1);
    now_us += 3600 * US_PER_S;
    rig_pass(20, NULL);
    cr_assert_str_eq(fleet_node_state(fleet_find_node(fleet, "a")), "reporting");
    rig_restart();
    rig_pass(20, NULL);
    cr_assert_str_eq(fleet_node_state(fleet_find_node(fleet, "a")), "awaited");
    rig_pass(10, NULL);
    cr_assert_str_eq(fleet_node_state(fleet_find_node(fleet, "a")), "silent");
}

Test(life, processes_given_up_by_command_stay_gone_after_a_restart) {
    send_start("a", "j", "old", 1);
    fleet_end_job(fleet, job_named("j"), now_us);
    send_start("a", "j", "old", 1);
    cr_assert_eq(end_of("j"), JOB_COMMANDED);
    send_start("a", "j", "new", 1);
    rig_restart();
    send_exit("a", "j", "new");
    rig_pass(1, "a");
    cr_assert_eq(end_of("j"), JOB_EXITED);
}

Test(life, a_job_that_nobody_watches_ends_when_its_logs_stop) {
    send_error("a", "j", "p");
    rig_pass(29, "a");
    cr_assert_eq(end_of("j"), JOB_RUNNING);
    rig_pass(1, "a");
    cr_assert_eq(end_of("j"), JOB_QUIET);
}

Test(life, a_replay_ends_its_own_job_and_no_watched_one) {
    send_start("a", "live", "p", 1);
    FleetNode *node = fleet_admit_node(fleet, "b");
    cr_assert_eq(fleet_end_replay(fleet, node, "live", now_us)->record.end, JOB_RUNNING);
    cr_assert_eq(fleet_end_replay(fleet, node, "old", now_us)->record.end, JOB_REPLAYED);
    rig_pass(60, "a");
    cr_assert_str_eq(fleet_node_state(node), "replayed");
}

Test(life, a_process_keeps_its_earliest_events_and_its_exit) {
    for (int i = 0; i < LIMIT_PROCESS_EVENTS + 50; i++)
        send_error("a", "j", "p");
    send_exit("a", "j", "p");
    cr_assert_eq(stored("j", FD__EVENT__FACT_ERROR), LIMIT_PROCESS_EVENTS);
    cr_assert_eq(stored("j", FD__EVENT__FACT_GAP), 6, "one for each doubling, up to 32");
    cr_assert_eq(stored("j", FD__EVENT__FACT_EXIT), 1);
}

Test(life, a_job_takes_no_rank_past_the_limit) {
    send_start("a", "j", "p", 1);
    job_named("j")->open = LIMIT_JOB_RANKS;
    send_start("a", "j", "one too many", 1);
    cr_assert_eq(stored("j", FD__EVENT__FACT_START), 1);
    cr_assert_eq(stored("j", FD__EVENT__FACT_GAP), 1);
}

Test(life, nodes_are_limited_and_forgotten_after_a_month_of_silence) {
    send_port("gone", 0, true);
    rig_pass(20, NULL);
    for (int i = 1; i < LIMIT_NODES; i++) {
        g_autofree char *name = g_strdup_printf("n%d", i);
        cr_assert_not_null(fleet_admit_node(fleet, name));
    }
    cr_assert_null(fleet_admit_node(fleet, "extra"));
    fleet_find_node(fleet, "gone")->record.heard_us -= US_PER_S * 3600 * 24 * 30;
    rig_pass(1, NULL);
    cr_assert_not_null(fleet_admit_node(fleet, "extra"));
}

Test(life, only_a_clear_clock_offset_is_corrected) {
    FleetNode *node = fleet_admit_node(fleet, "a");
    const int64_t steps[][3] = {{1, 0, 0}, {9, 10, 0}, {9, 0, 9}, {10, 0, 9}, {-60, 0, -60}, {1, 0, 0}};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        fleet_measure_clock(fleet, node, steps[i][0] * US_PER_S, steps[i][1] * US_PER_S);
        cr_assert_eq(node->record.clock_offset_us, steps[i][2] * US_PER_S, "step %zu", i);
    }
}
