// What the scheduler is told, and when it is not.
#include "tests/unit/fleet/site.h"

TestSuite(acting, .init = site_open, .fini = site_close);

static void card_fails(int node) {
    driver_reports(node, 0, ECC, false);
    site_pass(6);
}

static void release(int node) {
    driver_reports(node, 0, ECC, true);
    service_release(FLEET, site_node(node), "", rig_now_us);
    site_pass(2);
}

static int marked_nodes(void) {
    int count = 0;
    for (int node = 0; node < site.nodes; node++)
        count += site.is_marked[node];
    return count;
}

Test(acting, a_node_goes_out_once_and_comes_back_once) {
    card_fails(0);
    driver_reports(0, 1, ECC, false);
    site_restart();
    site_pass(70);
    cr_expect(site.is_marked[0]);
    service_replace(FLEET, site_node(0), 0, "", rig_now_us);
    site_pass(2);
    cr_expect(site.is_marked[0]);
    release(0);
    site_restart();
    cr_expect_not(site.is_marked[0]);
    cr_expect_eq(site.calls, 2);
    cr_expect_str_eq(site_decisions(0), "take-out done, bring-back done");
}

Test(acting, without_a_scheduler_it_only_says_what_it_would_have_done) {
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    GPtrArray *schedulers = site.settings.schedulers;
    site.settings.schedulers = none;
    site_restart();
    card_fails(0);
    card_fails(1);
    release(0);
    cr_expect_str_eq(site_decisions(0), "take-out would-have, bring-back would-have");
    cr_expect_eq(site.calls, 0);
    site.settings.schedulers = schedulers;
    site_restart();
    cr_expect_str_eq(site_decisions(1), "take-out would-have, take-out done");
    cr_expect_eq(marked_nodes(), 1);
}

Test(acting, a_suspect_is_left_alone) {
    job_fails(1001, 0, 0, LOGGED_HARDWARE_FAULT, NULL);
    job_fails(1001, 1, 0, KERNEL_CRASH, "MatMul");
    job_fails(1002, 2, 0, KERNEL_CRASH, "Add");
    job_fails(1003, 2, 0, KERNEL_CRASH, "Add");
    cr_expect_eq(site_service(2, 0), SERVICE_SUSPECT);
    cr_expect_eq(site.calls, 0);
}

Test(acting, what_anybody_could_have_sent_stays_refused_once_there_are_tokens) {
    site.settings.agents_are_authenticated = false;
    site_restart();
    card_fails(0);
    site.settings.agents_are_authenticated = true;
    site_restart();
    job_fails(1001, 0, 0, NULL, NULL);
    cr_expect_str_eq(site_decisions(0), "take-out refused");
    card_fails(0);
    cr_expect_str_eq(site_decisions(0), "take-out refused, take-out done");
}

Test(acting, when_every_node_reports_at_once_none_is_taken_out) {
    for (int node = 0; node < site.nodes; node++)
        driver_reports(node, 0, ECC, false);
    site_pass(6);
    site_restart();
    site_jump(US_PER_DAY);
    cr_expect(site.acting->breaker.tripped_us);
    cr_expect_eq(acting_count(site.acting, OUTCOME_HELD), site.nodes);
    acting_reset_breaker(site.acting);
    cr_expect(site.acting->breaker.tripped_us);
    for (int node = 1; node < site.nodes; node++)
        release(node);
    cr_expect_eq(site.calls, 0);
    acting_reset_breaker(site.acting);
    site_pass(1);
    cr_expect_str_eq(site_decisions(0), "take-out held, take-out done");
    cr_expect_eq(marked_nodes(), 1);
}

Test(acting, nodes_that_go_out_too_fast_trip_the_breaker_and_a_release_still_works) {
    for (int node = 0; node < 4; node++)
        card_fails(node);
    cr_expect_eq(marked_nodes(), 3);
    release(0);
    site_jump(US_PER_HOUR);
    cr_expect_eq(marked_nodes(), 2);
    acting_reset_breaker(site.acting);
    site_pass(1);
    cr_expect(site.is_marked[3] && !site.acting->breaker.tripped_us);
}

Test(acting, too_many_nodes_trip_it_however_slowly_they_go) {
    for (int node = 0; node < 5; node++) {
        card_fails(node);
        site_jump(US_PER_DAY);
    }
    cr_expect_eq(marked_nodes(), 4);
    cr_expect_str_eq(site_decisions(4), "take-out held");
}

Test(acting, a_scheduler_that_is_down_is_tried_less_and_less_often) {
    site.answer = STEP_FAILED;
    card_fails(0);
    site_pass(120);
    cr_expect_str_eq(site_decisions(0), "take-out failing");
    cr_expect(site.calls >= 5 && site.calls <= 7, "%d", site.calls);
    site.answer = STEP_DONE;
    site_pass(60);
    cr_expect_str_eq(site_decisions(0), "take-out done");
}

Test(acting, a_try_that_seemed_to_fail_is_undone_too) {
    site.answer = STEP_FAILED;
    card_fails(0);
    site.answer = STEP_DONE;
    release(0);
    cr_expect_str_eq(site_decisions(0), "take-out cancelled, bring-back done");
}

Test(acting, a_mark_that_a_person_lifted_is_not_set_again) {
    card_fails(0);
    site.is_marked[0] = false;
    site_pass(61);
    site_restart();
    job_fails(1001, 0, 0, NULL, NULL);
    cr_expect_str_eq(site_decisions(0), "take-out left");
    release(0);
    card_fails(0);
    cr_expect(site.is_marked[0]);
}

Test(acting, nothing_is_done_to_a_node_in_maintenance) {
    card_fails(0);
    for (int node = 0; node < 2; node++)
        service_maintain(FLEET, site_node(node), rig_now_us + US_PER_HOUR, "", rig_now_us);
    card_fails(1);
    driver_reports(0, 0, ECC, true);
    service_replace(FLEET, site_node(0), 0, "", rig_now_us);
    site_pass(5);
    cr_expect_eq(site.calls, 1);
    site_jump(US_PER_HOUR);
    site_pass(6);
    cr_expect(!site.is_marked[0] && site.is_marked[1]);
}
