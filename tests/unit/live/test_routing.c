#include "aggregator/live/node_state.h"
#include "common/source.h"
#include "tests/unit/live/agents.h"

TestSuite(routing, .init = rig_open, .fini = live_rig_close);

static bool has_idle_trouble(const char *node) {
    return node_state_has_idle_trouble(fleet_find_node(FLEET, node));
}

Test(routing, generated_ids_merge_jobs_transitively_and_stay_as_aliases) {
    send_port("a", 0, true);
    const char *const processes[][3] = {{"a", "p", "x"}, {"a", "q", "y"}, {"b", "p", "y"}, {"c", "p", "z"}};
    for (size_t i = 0; i < G_N_ELEMENTS(processes); i++) {
        send_start(processes[i][0], "", processes[i][1], 1);
        send_identity(processes[i][0], processes[i][1], 0, processes[i][2]);
    }
    cr_assert_eq(g_hash_table_size(FLEET->jobs), 3);
    send_identity("a", "p", 0, "y");
    send_identity("c", "p", 0, "x");
    live_rig_restart();
    cr_assert_eq(g_hash_table_size(FLEET->jobs), 1);
    cr_assert_str_eq(job_named("z")->record.id, "y");
    cr_assert_eq(job_named("x")->live, 4);
    cr_assert_eq(stored("x", FD__EVENT__FACT_PORT), 1);
}

Test(routing, an_id_learnt_later_takes_the_earlier_events_along) {
    send_error("a", "", "p");
    send_start("a", "j", "p", 1);
    cr_assert_eq(g_hash_table_size(FLEET->jobs), 1);
    cr_assert_eq(stored("j", FD__EVENT__FACT_ERROR), 1);
}

Test(routing, another_user_borrows_neither_kind_of_id) {
    send_start("a", "j", "mine", 1);
    send_start("a", "j", "theirs", 2);
    send_exit("a", "j", "theirs");
    rig_pass(125, "a");
    send_error("a", "j", "theirs");
    cr_assert_eq(stored("j@uid2", FD__EVENT__FACT_ERROR), 1);
    cr_assert_eq(job_named("j")->processes, 1);

    send_start("c", "j", "theirs", 2);
    send_error("c", "j", "");
    cr_assert_eq(stored("j", FD__EVENT__FACT_ERROR), 0, "a borrower's console is not the job's");

    for (int uid = 1; uid <= 2; uid++) {
        send_start("b", "", uid == 1 ? "mine" : "theirs", uid);
        send_identity("b", uid == 1 ? "mine" : "theirs", 0, "x");
    }
    cr_assert_eq(job_named("x")->processes, 1);
}

Test(routing, node_events_reach_each_job_on_the_node_until_just_after_its_end) {
    send_start("a", "one", "p", 1);
    send_start("a", "two", "q", 1);
    send_start("b", "elsewhere", "p", 1);
    send_exit("a", "one", "p");
    rig_pass(2, "a");
    send_fault("a", -1, SOURCE_OS, false);
    rig_pass(10, "a");
    send_fault("a", -1, SOURCE_OS, false);
    cr_assert_eq(stored("one", FD__EVENT__FACT_FAULT), 1);
    cr_assert_eq(stored("two", FD__EVENT__FACT_FAULT), 2);
    cr_assert_eq(stored("elsewhere", FD__EVENT__FACT_FAULT), 0);
}

Test(routing, a_later_job_inherits_the_latest_standing_state) {
    send_port("a", 3, true);
    send_port("a", 3, false);
    send_fault("a", 1, SOURCE_NPU_INFO, false);
    send_fault("a", 2, SOURCE_OS, false);
    rig_pass(3601, "a");
    live_rig_restart();
    send_start("a", "j", "p", 1);
    cr_assert_eq(stored("j", FD__EVENT__FACT_PORT), 1);
    cr_assert_eq(stored("j", FD__EVENT__FACT_FAULT), 1, "the logged fault has lapsed");
}

Test(routing, trouble_is_idle_only_while_no_job_has_the_device) {
    send_start("a", "j", "p", 1);
    send_identity("a", "p", 3, "");
    send_fault("a", 3, SOURCE_OS, false);
    send_port("a", 3, false);
    cr_assert_not(has_idle_trouble("a"));
    send_fault("a", 4, SOURCE_NPU_INFO, false);
    cr_assert(has_idle_trouble("a"));
    send_fault("a", 4, SOURCE_NPU_INFO, true);
    cr_assert_not(has_idle_trouble("a"));
    send_exit("a", "j", "p");
    cr_assert(has_idle_trouble("a"));
    send_port("a", 3, true);
    cr_assert_not(has_idle_trouble("a"), "the logged fault ended with its job");
}

Test(routing, a_link_fault_stands_until_its_port_is_up) {
    send_fault("a", 3, SOURCE_NPU_INFO, false);
    send_port("a", 2, true);
    cr_assert(has_idle_trouble("a"));
    send_port("a", 3, true);
    live_rig_restart();
    cr_assert_not(has_idle_trouble("a"));
}

Test(routing, a_job_gets_a_setting_only_when_it_changes) {
    send_setting("a", 0, "tls", "1");
    send_start("a", "j", "p", 1);
    const char *const values[] = {"1", "1", "0", "0", "1"};
    for (size_t i = 0; i < G_N_ELEMENTS(values); i++) {
        rig_pass(1, "a");
        send_setting("a", 0, "tls", values[i]);
        send_setting("a", 1, "tls", "1");
    }
    cr_assert_eq(stored("j", FD__EVENT__FACT_SETTING), 4);
}

Test(routing, a_node_that_joined_while_the_job_was_quiet_gives_it_its_settings_later) {
    send_setting("b", 0, "tls", "1");
    send_error("a", "j", "p");
    rig_pass(40, "a");
    cr_assert_eq(job_named("j")->record.end, JOB_QUIET);
    send_error("b", "j", "q");
    send_start("b", "j", "q", 1);
    cr_assert_eq(stored("j", FD__EVENT__FACT_SETTING), 1);
}
