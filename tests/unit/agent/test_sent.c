// What the spool keeps of acknowledged events, and what it says when the aggregator has lost them.
#include <criterion/criterion.h>
#include <stdio.h>

#include "agent/uplink/queue.h"
#include "common/each.h"
#include "common/limits.h"
#include "common/source.h"

enum { KEPT_BYTES = 64 * 1024 };

static Queue *queue;
static char *folder, *path;

static void open_queue(void) {
    queue = queue_open(path, LIMIT_SPOOL_BYTES, NULL);
    queue_keep_sent(queue, KEPT_BYTES);
}

static void begin(void) {
    folder = g_dir_make_tmp(NULL, NULL);
    path = g_build_filename(folder, "spool.db", NULL);
    open_queue();
}

static void end(void) {
    queue_close(queue);
    remove(path);
    remove(folder);
    g_free(path);
    g_free(folder);
}

TestSuite(sent, .init = begin, .fini = end);

// One batch.
static void deliver_some(GPtrArray *events) {
    g_autoptr(GArray) entries = queue_peek(queue, NULL);
    EACH_IN_ARRAY (const QueueEntry, entry, entries)
        g_ptr_array_add(events, event_unpack(g_bytes_get_data(entry->event, NULL), g_bytes_get_size(entry->event)));
    if (entries->len)
        queue_acknowledge(queue, g_array_index(entries, QueueEntry, entries->len - 1).sequence);
}

static GPtrArray *deliver(void) {
    GPtrArray *events = event_array_new();
    while (!queue_is_empty(queue))
        deliver_some(events);
    return events;
}

// `text` is its name in the expectations.
static void report(const char *job, const char *process, const char *text, Fd__Event__FactCase fact, void *message) {
    Fd__Event event = FD__EVENT__INIT;
    event.job = EVENT_STRING(job);
    event.process = EVENT_STRING(process);
    event.text = EVENT_STRING(text);
    event.source = EVENT_STRING(SOURCE_NPU_INFO);
    event.time_us = g_get_real_time();
    event.fact_case = fact;
    event.start = message;
    g_autoptr(GPtrArray) items = queue_items_new();
    event_emit(queue_items_sink(items), &event);
    cr_assert(queue_store(queue, items, NULL, NULL));
    g_ptr_array_unref(deliver());
}

static void start(const char *job, const char *process, const char *launch) {
    Fd__ProcessStart fact = FD__PROCESS_START__INIT;
    fact.launch = EVENT_STRING(launch);
    report(job, process, process, FD__EVENT__FACT_START, &fact);
}

static void leave(const char *job, const char *process) {
    report(job, process, "exit", FD__EVENT__FACT_EXIT, &(Fd__ProcessExit)FD__PROCESS_EXIT__INIT);
}

static void log_error_line(const char *job, const char *process, const char *text) {
    report(job, process, text, FD__EVENT__FACT_ERROR, &(Fd__ErrorLine)FD__ERROR_LINE__INIT);
}

static void alarm_of_driver(const char *text, bool cleared) {
    Fd__Fault fault = FD__FAULT__INIT;
    fault.code = "A";
    fault.cleared = cleared;
    report("", "", text, FD__EVENT__FACT_FAULT, &fault);
}

// The texts of the events, and "JOB:whole" or "JOB:gap" for what is said of each job.
static char *sent_after_loss(int64_t held) {
    g_autoptr(GPtrArray) items = queue_items_new();
    queue_rewind(queue, held);
    cr_assert(queue_report_loss(queue, (AggregatorLoss){held, 1}, queue_items_sink(items), NULL));
    cr_assert(queue_store(queue, items, NULL, NULL));
    g_autoptr(GPtrArray) events = deliver();
    GString *texts = g_string_new(NULL);
    EACH (const Fd__Event, event, events) {
        if (event->fact_case == FD__EVENT__FACT_GAP)
            g_string_append_printf(texts, "%s:%s ", event->job, event->gap->store_loss->sent_again ? "whole" : "gap");
        else
            g_string_append_printf(texts, "%.8s ", event->text);
    }
    return g_strchomp(g_string_free(texts, FALSE));
}

static void expect_sent_after_loss(int64_t held, const char *expected) {
    g_autofree char *texts = sent_after_loss(held);
    cr_expect_str_eq(texts, expected);
}

static void let_hours_pass(int hours) {
    queue_close(queue);
    sqlite3 *file = NULL;
    g_autofree char *sql = g_strdup_printf("UPDATE sent SET kept_us = kept_us - %1$d * 3600000000;"
                                           "UPDATE owners SET heard_us = heard_us - %1$d * 3600000000,"
                                           "first_us = first_us - %1$d * 3600000000",
                                           hours);
    cr_assert(sqlite3_open(path, &file) == SQLITE_OK && sqlite3_exec(file, sql, NULL, NULL, NULL) == SQLITE_OK);
    sqlite3_close(file);
    open_queue();
    report("", "", "metrics", FD__EVENT__FACT_METRICS, &(Fd__Metrics)FD__METRICS__INIT);
}

Test(sent, only_what_the_aggregator_lacks_is_sent_again_and_no_measurement) {
    start("a", "p1", "");
    log_error_line("a", "p1", "first");
    report("a", "p1", "metrics", FD__EVENT__FACT_METRICS, &(Fd__Metrics)FD__METRICS__INIT);
    log_error_line("a", "p1", "second");
    expect_sent_after_loss(2, "second a:whole");
    expect_sent_after_loss(0, "p1 first second a:whole a:whole");
}

Test(sent, only_the_latest_step_is_kept) {
    start("a", "p1", "");
    report("a", "", "step1", FD__EVENT__FACT_PROGRESS, &(Fd__Progress)FD__PROGRESS__INIT);
    report("a", "", "step2", FD__EVENT__FACT_PROGRESS, &(Fd__Progress)FD__PROGRESS__INIT);
    expect_sent_after_loss(0, "p1 step2 a:whole");
}

Test(sent, a_dead_rank_is_kept_while_its_job_runs_and_an_ended_job_for_an_hour) {
    start("meet", "old", "launch-1");
    leave("meet", "old");
    start("meet", "dead", "launch-2");
    start("meet", "alive", "launch-2");
    log_error_line("meet", "dead", "fault");
    leave("meet", "dead");
    let_hours_pass(2);
    expect_sent_after_loss(0, "dead alive fault exit launch-2:whole");
    leave("meet", "alive");
    let_hours_pass(2);
    expect_sent_after_loss(0, "");
}

Test(sent, a_nodes_history_is_kept_for_its_jobs_and_its_state_for_good) {
    alarm_of_driver("before", false);
    alarm_of_driver("over", true);
    let_hours_pass(2);
    start("a", "p1", "");
    alarm_of_driver("during", false);
    alarm_of_driver("cleared", true);
    alarm_of_driver("again", false);
    let_hours_pass(2);
    expect_sent_after_loss(0, "p1 during cleared again a:whole");
    leave("a", "p1");
    let_hours_pass(2);
    expect_sent_after_loss(0, "again");
}

Test(sent, a_flood_pushes_out_ended_jobs_and_then_old_errors_which_is_a_gap) {
    start("ended", "p0", "");
    leave("ended", "p0");
    start("quiet", "p1", "");
    start("loud", "p2", "");
    g_autofree char *line = g_strnfill(4000, 'x');
    for (int i = 0; i < 40; i++)
        log_error_line("loud", "p2", line);
    int64_t last = queue_last_sequence(queue);
    expect_sent_after_loss(last - 1, "xxxxxxxx loud:whole quiet:whole");
    cr_expect(queue_can_repeat(queue, "p2"));
    queue_rewind(queue, 0);
    cr_expect(queue_can_repeat(queue, "p1") && !queue_can_repeat(queue, "p2"));
    g_autofree char *texts = sent_after_loss(0);
    cr_expect(g_str_has_prefix(texts, "p1 p2 xxxxxxxx") && g_str_has_suffix(texts, "loud:gap quiet:whole"), "%s",
              texts);
    cr_expect_lt(strlen(texts), KEPT_BYTES * 9 / 8 / 4000 * 9 + 60);
}

Test(sent, events_that_went_past_the_spool_are_a_gap) {
    start("a", "p1", "");
    queue_note_bypass(queue);
    log_error_line("a", "p1", "later");
    expect_sent_after_loss(2, "a:whole");
    expect_sent_after_loss(1, "later a:whole :gap a:gap");
}

Test(sent, sending_again_goes_on_after_a_restart) {
    start("a", "p1", "");
    log_error_line("a", "p1", "fault");
    queue_rewind(queue, 0);
    queue_acknowledge(queue, 1);
    queue_close(queue);
    open_queue();
    cr_expect_eq(queue_confirmed(queue), 1);
    g_autoptr(GPtrArray) events = deliver();
    cr_assert_eq(events->len, 1);
    cr_expect_str_eq(((Fd__Event *)events->pdata[0])->text, "fault");
    cr_expect(queue_never_offered(queue, 3) && !queue_never_offered(queue, 2));
}
