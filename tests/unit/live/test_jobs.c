#include "common/limits.h"
#include "tests/unit/live/agents.h"

TestSuite(jobs, .init = rig_open, .fini = live_rig_close);

static JobEnd end_of(const char *id) {
    return job_named(id)->record.end;
}

Test(jobs, a_job_ends_when_its_last_process_is_gone) {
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

Test(jobs, an_ended_job_leaves_memory_and_returns_for_late_evidence) {
    send_start("a", "j", "p", 1);
    send_exit("a", "j", "p");
    rig_pass(125, "a");
    cr_assert_eq(g_hash_table_size(FLEET->jobs), 0);
    send_error("a", "j", "p");
    cr_assert_eq(end_of("j"), JOB_EXITED);
    cr_assert(job_named("j")->record.stale);
    send_start("a", "j", "q", 1);
    cr_assert_eq(end_of("j"), JOB_RUNNING);
    cr_assert_eq(job_named("j")->live, 1);
}

Test(jobs, silence_is_told_then_ends_the_job_and_is_taken_back) {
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
    live_rig_restart();
    rig_pass(1, "b");
    cr_assert_eq(end_of("j"), JOB_RUNNING);
    cr_assert_eq(stored("j", FD__EVENT__FACT_NODE_STATE), 2);
}

Test(jobs, nobody_is_silent_just_after_our_own_restart_or_a_clock_step) {
    send_start("a", "j", "p", 1);
    rig_now_us += 3600 * US_PER_S;
    rig_pass(20, NULL);
    cr_assert_str_eq(fleet_node_status(fleet_find_node(FLEET, "a")), "reporting");
    live_rig_restart();
    rig_pass(20, NULL);
    cr_assert_str_eq(fleet_node_status(fleet_find_node(FLEET, "a")), "awaited");
    rig_pass(10, NULL);
    cr_assert_str_eq(fleet_node_status(fleet_find_node(FLEET, "a")), "silent");
}

Test(jobs, processes_given_up_by_command_stay_gone_after_a_restart) {
    send_start("a", "j", "old", 1);
    jobs_end(FLEET, job_named("j"), JOB_COMMANDED, rig_now_us);
    send_start("a", "j", "old", 1);
    cr_assert_eq(end_of("j"), JOB_COMMANDED);
    send_start("a", "j", "new", 1);
    live_rig_restart();
    send_exit("a", "j", "new");
    rig_pass(1, "a");
    cr_assert_eq(end_of("j"), JOB_EXITED);
}

Test(jobs, a_job_that_nobody_watches_ends_when_its_logs_stop) {
    send_error("a", "j", "p");
    rig_pass(29, "a");
    cr_assert_eq(end_of("j"), JOB_RUNNING);
    rig_pass(1, "a");
    cr_assert_eq(end_of("j"), JOB_QUIET);
}

Test(jobs, a_replay_ends_its_own_job_and_no_watched_one) {
    send_start("a", "live", "p", 1);
    FleetNode *node = nodes_admit(FLEET, "b");
    cr_assert_eq(route_end_replay(FLEET, node, "live", rig_now_us)->record.end, JOB_RUNNING);
    cr_assert_eq(route_end_replay(FLEET, node, "old", rig_now_us)->record.end, JOB_REPLAYED);
    rig_pass(60, "a");
    cr_assert_str_eq(fleet_node_status(node), "replayed");
}

Test(jobs, a_process_keeps_its_earliest_events_and_its_exit) {
    for (int i = 0; i < LIMIT_PROCESS_EVENTS + 50; i++)
        send_error("a", "j", "p");
    send_exit("a", "j", "p");
    cr_assert_eq(stored("j", FD__EVENT__FACT_ERROR), LIMIT_PROCESS_EVENTS + 32, "the room, and one minute's reserve");
    cr_assert_eq(stored("j", FD__EVENT__FACT_GAP), 5, "one for each doubling, up to 16");
    live_rig_restart();
    send_error("a", "j", "p");
    cr_assert_eq(stored("j", FD__EVENT__FACT_ERROR), LIMIT_PROCESS_EVENTS + 32, "a restart makes no new room");
    cr_assert_eq(stored("j", FD__EVENT__FACT_EXIT), 1);
}

Test(jobs, a_job_takes_no_rank_past_the_limit) {
    send_start("a", "j", "p", 1);
    job_named("j")->open = LIMIT_JOB_RANKS;
    send_start("a", "j", "one too many", 1);
    cr_assert_eq(stored("j", FD__EVENT__FACT_START), 1);
    cr_assert_eq(stored("j", FD__EVENT__FACT_GAP), 1);
}

Test(jobs, nodes_are_limited_and_forgotten_after_a_month_of_silence) {
    send_port("gone", 0, true);
    rig_pass(20, NULL);
    for (int i = 1; i < LIMIT_NODES; i++) {
        g_autofree char *name = g_strdup_printf("n%d", i);
        cr_assert_not_null(nodes_admit(FLEET, name));
    }
    cr_assert_null(nodes_admit(FLEET, "extra"));
    fleet_find_node(FLEET, "gone")->record.heard_us -= US_PER_S * 3600 * 24 * 30;
    rig_pass(1, NULL);
    cr_assert_not_null(nodes_admit(FLEET, "extra"));
}

Test(jobs, only_a_clear_clock_offset_is_corrected) {
    FleetNode *node = nodes_admit(FLEET, "a");
    const int64_t steps[][3] = {{1, 0, 0}, {9, 10, 0}, {9, 0, 9}, {10, 0, 9}, {-60, 0, -60}, {1, 0, 0}};
    for (size_t i = 0; i < G_N_ELEMENTS(steps); i++) {
        nodes_measure_clock(FLEET, node, steps[i][0] * US_PER_S, steps[i][1] * US_PER_S);
        cr_assert_eq(node->record.clock_offset_us, steps[i][2] * US_PER_S, "step %zu", i);
    }
}

Test(jobs, one_that_keeps_restarting_forgets_the_processes_that_exited_long_ago) {
    int64_t began_us = rig_now_us;
    send_start("a", "j", "launcher", 1);
    for (int attempt = 0; attempt < 5; attempt++) {
        g_autofree char *process = g_strdup_printf("rank-%d", attempt);
        send_start("a", "j", process, 1);
        send_exit("a", "j", process);
        for (int i = 0; i < 60; i++) {
            rig_now_us += 8 * US_PER_S;
            rig_pass(1, "a");
        }
    }
    cr_assert_eq(job_named("j")->processes, 3);
    send_old_error("a", "j", "rank-0", began_us);
    rig_pass(16, "a");
    cr_assert_eq(job_named("j")->open, 1, "a late line brings no process back for good");
}
