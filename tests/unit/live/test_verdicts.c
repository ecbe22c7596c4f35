// When verdicts are made, and what happens to a job while a worker makes one.
#include "aggregator/store/reports.h"
#include "common/json.h"
#include "tests/unit/live/agents.h"

TestSuite(verdicts, .init = rig_open, .fini = live_rig_close);

static void pass_ms(int ms) {
    for (int64_t end_us = rig_now_us + ms * INT64_C(1000); rig_now_us < end_us;) {
        rig_now_us += 10 * INT64_C(1000);
        live_rig_tick();
    }
}

static uint64_t verdicts_during(int seconds) {
    uint64_t before = rig_live->verdicts.made;
    rig_pass(seconds, "a");
    return rig_live->verdicts.made - before;
}

// Leaves a worker with the verdicts that are due, and their results unheard.
static void start_verdicts(void) {
    verdict_queue_run(&rig_live->verdicts);
}

static int64_t in_report(const char *id, ReportChoice choice, const char *key) {
    g_autofree char *text = live_rig_report(id, choice);
    g_autoptr(cJSON) json = text ? json_parse(span_of(text), NULL) : NULL;
    return json_int(json_get(json, "Verdict"), key, -1);
}

static void start_job(void) {
    send_start("a", "j", "p", 1);
    send_identity("a", "p", 0, "");
    live_rig_settle();
    rig_pass(1, "a");
}

Test(verdicts, news_gets_one_at_once_and_more_news_after_a_pause) {
    start_job();
    pass_ms(200);
    uint64_t before = rig_live->verdicts.made;
    for (int i = 0; i < 14; i++) {
        send_error("a", "j", "p");
        pass_ms(10);
        cr_assert_eq(rig_live->verdicts.made, before + 1);
    }
    pass_ms(20);
    cr_assert_eq(rig_live->verdicts.made, before + 2);
}

Test(verdicts, without_news_they_come_every_second_and_then_only_with_the_search_for_slowness) {
    start_job();
    cr_expect_eq(verdicts_during(60), 60);
    rig_pass(60, "a");
    cr_expect_eq(verdicts_during(60), 6);
    send_metrics("a", "j", "p");
    cr_expect_not(job_named("j")->verdict.outdated);
}

Test(verdicts, an_ended_job_gets_one_and_a_new_revision_only_for_what_changes_it) {
    start_job();
    send_exit("a", "j", "p");
    rig_pass(3, "a");
    cr_expect_eq(verdicts_during(30), 0);
    cr_expect_eq(in_report("j", (ReportChoice){0}, "revision"), 1);
    send_identity("a", "p", 0, "");
    send_identity("a", "p", 0, "");
    int64_t revision = in_report("j", (ReportChoice){0}, "revision");
    send_identity("a", "p", 0, "");
    cr_expect_eq(in_report("j", (ReportChoice){0}, "revision"), revision);
    send_error("a", "j", "p");
    cr_expect_eq(in_report("j", (ReportChoice){0}, "revision"), revision + 1);
}

Test(verdicts, events_that_come_during_one_wait_for_the_next) {
    start_job();
    rig_now_us += US_PER_S;
    start_verdicts();
    send_start("b", "j", "q", 1);
    send_identity("b", "q", 0, "");
    live_rig_settle();
    cr_expect_eq(job_named("j")->verdict.latest->report->nodes->len, 1);
    pass_ms(200);
    cr_expect_eq(job_named("j")->verdict.latest->report->nodes->len, 2);
}

Test(verdicts, a_job_that_ends_during_a_provisional_one_gets_a_final_one) {
    start_job();
    rig_now_us += US_PER_S;
    start_verdicts();
    jobs_end(FLEET, job_named("j"), JOB_COMMANDED, rig_now_us);
    live_rig_settle();
    cr_expect_not(job_named("j")->verdict.latest->report->provisional);
    cr_expect_eq(store_latest_revision(STORE, job_named("j")->record.key), 1);
}

Test(verdicts, a_job_that_opens_again_during_a_final_one_stores_no_report) {
    start_job();
    jobs_end(FLEET, job_named("j"), JOB_COMMANDED, rig_now_us);
    rig_now_us += US_PER_S;
    start_verdicts();
    send_start("a", "j", "q", 1);
    live_rig_settle();
    cr_expect(job_named("j")->verdict.latest->report->provisional);
    cr_expect_eq(store_latest_revision(STORE, job_named("j")->record.key), 0);
}

Test(verdicts, a_job_that_is_merged_during_one_loses_no_event) {
    const char *const nodes[] = {"a", "b"};
    for (size_t i = 0; i < G_N_ELEMENTS(nodes); i++) {
        send_start(nodes[i], "", "p", 1);
        send_identity(nodes[i], "p", 0, nodes[i]);
    }
    live_rig_settle();
    rig_now_us += US_PER_S;
    start_verdicts();
    send_identity("a", "p", 0, "b");
    cr_expect_eq(in_report("a", (ReportChoice){0}, "ranks"), 2);
    cr_expect_eq(in_report("b", (ReportChoice){0}, "ranks"), 2);
}

Test(verdicts, the_final_one_needs_no_pause) {
    start_job();
    jobs_end(FLEET, job_named("j"), JOB_COMMANDED, rig_now_us);
    live_rig_settle();
    cr_expect_eq(store_latest_revision(STORE, job_named("j")->record.key), 1);
}

static void expect_verdict_of_its_state(const JobRecord *job, const char *outline, G_GNUC_UNUSED void *user) {
    cr_expect_eq(job->end != JOB_RUNNING, store_latest_revision(STORE, job->key) > 0, "%s", outline);
}

static void expect_listing_to_agree(G_GNUC_UNUSED void *user) {
    store_list_job(STORE, store_find_job(STORE, "j"), expect_verdict_of_its_state, NULL);
}

Test(verdicts, an_end_is_listed_together_with_the_final_one) {
    start_job();
    send_exit("a", "j", "p");
    transactions_observe(rig_live->transactions, (TransactionObserver){.settled = expect_listing_to_agree});
    rig_pass(2, "a");
    cr_expect_gt(store_latest_revision(STORE, job_named("j")->record.key), 0);
}

Test(verdicts, so_is_an_end_that_was_commanded) {
    start_job();
    transactions_observe(rig_live->transactions, (TransactionObserver){.settled = expect_listing_to_agree});
    jobs_end(FLEET, job_named("j"), JOB_COMMANDED, rig_now_us);
    expect_listing_to_agree(NULL);
    live_rig_settle();
    cr_expect_gt(store_latest_revision(STORE, job_named("j")->record.key), 0);
}

static void count_job(G_GNUC_UNUSED const JobRecord *job, G_GNUC_UNUSED const char *outline, void *count) {
    ++*(int *)count;
}

Test(verdicts, no_other_job_is_listed_for_one_that_is_gone) {
    start_job();
    int listed = 0;
    store_list_job(STORE, job_named("j")->record.key + 1, count_job, &listed);
    cr_expect_eq(listed, 0);
}

Test(verdicts, an_attempt_of_a_job_that_has_left_memory_is_answered_without_bringing_it_back) {
    start_job();
    send_exit("a", "j", "p");
    rig_pass(125, "a");
    cr_expect_eq(in_report("j", (ReportChoice){.attempt = 1}, "ranks"), 1);
    cr_expect_null(live_rig_report("j", (ReportChoice){.attempt = 2}));
    cr_expect_eq(g_hash_table_size(FLEET->jobs), 0);

    send_identity("b", "q", 0, "");
    send_error("b", "j", "q");
    cr_expect_eq(in_report("j", (ReportChoice){.attempt = 1}, "ranks"), 2);
    rig_pass(160, "a");
    cr_assert_eq(g_hash_table_size(FLEET->jobs), 0);
    cr_expect_eq(in_report("j", (ReportChoice){.attempt = 1}, "ranks"), 2, "no answer from before the late events");
}

Test(verdicts, idle_devices_have_one_only_while_something_is_wrong) {
    send_port("a", 0, true);
    cr_expect_eq(verdicts_during(5), 0);
    send_port("a", 0, false);
    rig_pass(60, "a");
    const FleetNode *node = fleet_find_node(FLEET, "a");
    cr_assert_not_null(node->verdict.latest);
    cr_expect_geq(node->verdict.latest->report->state, VERDICT_SUSPECTED);
    send_port("a", 0, true);
    rig_pass(1, "a");
    cr_expect_null(node->verdict.latest);
}

Test(verdicts, a_silent_job_keeps_its_engine_between_requests) {
    start_job();
    rig_pass(300, NULL);
    const FleetJob *job = fleet_peek_job(FLEET, store_find_job(STORE, "j"));
    cr_assert(job->record.end == JOB_SILENT && !job->verdict.engine);
    cr_expect_eq(in_report("j", (ReportChoice){.attempt = 1}, "ranks"), 1);
    rig_pass(10, NULL);
    cr_expect_not_null(job->verdict.engine);
}
