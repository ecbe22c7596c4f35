// What the loop may rely on while a worker commits, and after a commit has failed.
#include "tests/unit/live/agents.h"

TestSuite(transactions, .init = rig_open, .fini = live_rig_close);

static int committed_changes, failed_changes;

static void count_outcome(bool committed, G_GNUC_UNUSED void *user) {
    ++*(committed ? &committed_changes : &failed_changes);
}

static void submit(void (*apply)(void *user), const char *job) {
    transactions_submit(rig_live->transactions, (Change){apply, count_outcome, (void *)job});
}

static void start_job(void *id) {
    send_start("a", id, id, 1);
}

static bool is_on_record(const char *id) {
    return store_find_job(transactions_store(rig_live->transactions), id);
}

static GAsyncQueue *disk;

static void wait_for_disk(G_GNUC_UNUSED Store *store, G_GNUC_UNUSED void *data) {
    g_async_queue_pop(disk);
}

static void start_job_on_slow_disk(void *id) {
    start_job(id);
    store_defer(STORE, wait_for_disk, NULL);
}

Test(transactions, the_loop_goes_on_during_a_commit_and_reads_only_what_is_committed) {
    disk = g_async_queue_new();
    submit(start_job_on_slow_disk, "first");
    uv_run(&rig_loop, UV_RUN_NOWAIT);
    submit(start_job, "second");
    uv_run(&rig_loop, UV_RUN_NOWAIT);
    cr_expect_not(transactions_are_settled(rig_live->transactions));
    cr_expect_eq(g_hash_table_size(FLEET->jobs), 1, "the second change waits for the next transaction");
    cr_expect_not(is_on_record("first"));
    cr_expect_eq(committed_changes, 0);
    cr_expect_not(transactions_are_stuck(rig_live->transactions));
    rig_now_us += 301 * US_PER_S;
    cr_expect(transactions_are_stuck(rig_live->transactions));
    g_async_queue_push(disk, disk);
    live_rig_settle();
    cr_expect_not(transactions_are_stuck(rig_live->transactions));
    cr_expect(is_on_record("first") && is_on_record("second"));
    cr_expect_eq(committed_changes, 2);
    g_async_queue_unref(disk);
}

static void start_job_and_fail(void *id) {
    start_job(id);
    store_run(STORE, "INSERT INTO jobs (key) VALUES (1000)", NULL);
}

Test(transactions, a_failed_commit_is_undone_in_memory_and_writing_is_tried_again) {
    submit(start_job, "kept");
    live_rig_settle();
    submit(start_job_and_fail, "undone");
    live_rig_settle();
    submit(start_job, "refused");
    live_rig_settle();
    cr_expect_eq(failed_changes, 2);
    cr_expect_not_null(transactions_trouble(rig_live->transactions));
    cr_expect_eq(g_hash_table_size(FLEET->jobs), 1);
    g_autofree char *report = live_rig_report("kept", (ReportChoice){0});
    cr_expect_not_null(report, "a report needs no writing");

    rig_pass(3, NULL);
    submit(start_job, "later");
    live_rig_settle();
    cr_expect(is_on_record("kept") && is_on_record("later") && !is_on_record("undone") && !is_on_record("refused"));
    cr_expect_eq(transactions_failures(rig_live->transactions), 1);
}

static void take_a_second(G_GNUC_UNUSED void *user) {
    rig_now_us += US_PER_S;
}

static void expect_one_bulk_change(G_GNUC_UNUSED bool committed, G_GNUC_UNUSED void *user) {
    cr_expect_eq(committed_changes, 1);
}

Test(transactions, a_change_does_not_wait_behind_a_backlog_of_batches) {
    for (int i = 0; i < 5; i++)
        transactions_submit_bulk(rig_live->transactions, (Change){take_a_second, count_outcome, NULL});
    transactions_submit(rig_live->transactions, (Change){.done = expect_one_bulk_change});
    live_rig_settle();
    cr_expect_eq(committed_changes, 5);
}
