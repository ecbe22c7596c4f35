// Floods and long jobs, through the real readers.
#include <criterion/criterion.h>

#include "agent/parse/fold.h"
#include "agent/parse/stream.h"
#include "common/each.h"
#include "common/limits.h"
#include "common/source.h"

#define IGNORABLE                                                                                                      \
    "Get a block from the existing pool failed. Try to free cached blocks and reallocate. This error log can be "      \
    "ignored."
#define NO_MEMORY "[drv api] halMemAlloc failed:size=%d(Byte), type=2, moduleId=7, drvFlag=0, drvRetCode=6"
#define KERNEL_FAULT "Aicore kernel execute failed, device_id=1, stream_id=2, fault kernel_name=Add_1, hash=5."

// A line every two minutes for a week.
enum { STEPS = 5040, STEP_S = 120, FEW = 250 };
#define START_US (INT64_C(1772600000) * US_PER_S)

static Catalog *catalog;
static GPtrArray *events;
static WriterCaps *caps;
static LogStream *stream;
static int64_t now_us;

static void open_file(const char *source) {
    if (stream)
        log_stream_finish(stream);
    log_stream_free(stream);
    LogOrigin origin = {.source = source, .process = "7", .pid = 7, .device = -1, .near_wall_us = now_us, .caps = caps};
    stream = log_stream_new(catalog, &origin, 0, event_array_sink(events));
}

static void set_up(void) {
    catalog = catalog_load(NULL, NULL);
    events = event_array_new();
    caps = writer_caps_new();
    now_us = START_US;
    open_file(SOURCE_PLOG);
}

static void tear_down(void) {
    log_stream_free(stream);
    writer_caps_free(caps);
    g_ptr_array_unref(events);
    catalog_unref(catalog);
}

TestSuite(fold, .init = set_up, .fini = tear_down);

G_GNUC_PRINTF(2, 3) static void say(const char *level, const char *format, ...) {
    va_list values;
    va_start(values, format);
    g_autofree char *message = g_strdup_vprintf(format, values);
    va_end(values);
    now_us += 1000;
    g_autofree char *line =
        g_strdup_printf("[%s] RUNTIME(7,python3):%s [e.cc:9]7 %s\n", level, walltime_format(now_us, '-').text, message);
    log_stream_feed(stream, span_of(line));
}

// The agent flushes whenever it has read all that there is.
static void pass(int seconds) {
    log_stream_flush(stream);
    now_us += seconds * US_PER_S;
}

typedef struct {
    unsigned events;
    uint64_t lines;
    const Fd__Event *latest;
} KindTally;

static KindTally tally(FactKind kind) {
    KindTally sum = {0};
    g_autoptr(GHashTable) counts = g_hash_table_new(g_int64_hash, g_int64_equal);
    EACH (Fd__Event, event, events) {
        if (fact_kind(event) != kind)
            continue;
        sum.lines += event->count - GPOINTER_TO_UINT(g_hash_table_lookup(counts, &event->time_us));
        sum.events += g_hash_table_insert(counts, &event->time_us, GUINT_TO_POINTER(event->count));
        sum.latest = !sum.latest || event->time_us >= sum.latest->time_us ? event : sum.latest;
    }
    return sum;
}

static bool is_just_sent(FactKind kind) {
    const Fd__Event *latest = tally(kind).latest;
    return latest && now_us - latest->time_us < US_PER_S;
}

// Differs from every other in more than its numbers.
static void say_distinct_error(unsigned number) {
    g_autofree char *word = g_strdup_printf("%u", number);
    for (char *digit = word; *digit; digit++)
        *digit += 'g' - '0';
    say("ERROR", "cannot tune %s", word);
}

Test(fold, harmless_lines_become_a_count_however_far_apart) {
    for (int i = 0; i < LIMIT_PROCESS_EVENTS + 50; i++) {
        say("ERROR", IGNORABLE);
        say("ERROR", "DrvMngGetConsoleLogLevel failed. (ret=%d)", i);
        say("INFO", "ReportTimeoutProc: report timeout! streamId=%d", i % 7);
        pass(180);
    }
    log_stream_finish(stream);
    cr_expect_eq(tally(FACT_ALLOCATION_RECOVERED).lines, LIMIT_PROCESS_EVENTS + 50);
    cr_expect_eq(tally(FACT_SLOW_PROGRESS).lines, LIMIT_PROCESS_EVENTS + 50);
    cr_expect_lt(tally(FACT_ALLOCATION_RECOVERED).events + tally(FACT_SLOW_PROGRESS).events, FEW);
    cr_expect_eq(tally(FACT_ERROR_LINE).events + tally(FACT_GAP).events, 0);
}

Test(fold, an_error_that_differs_only_in_numbers_folds_and_hides_no_other) {
    for (int i = 0; i < STEPS; i++) {
        say("ERROR", "probe %d of 10.0.%d.1 at 0x%x took %dms", i, i % 250, i * 7919, i % 13);
        pass(STEP_S);
    }
    cr_expect_lt(tally(FACT_ERROR_LINE).events, FEW);
    cr_expect_lt(tally(FACT_UNLISTED_FAULT).events, FEW);
    say("ERROR", "probe 1 of 10.0.1.1 at 0x1 took 1ms");
    say("ERROR", "the flux capacitor melted");
    cr_expect(g_str_has_suffix(tally(FACT_UNLISTED_FAULT).latest->text, "melted"));
    log_stream_finish(stream);
    cr_expect_eq(tally(FACT_ERROR_LINE).lines, STEPS + 2);
}

Test(fold, noise_without_a_pause_hides_no_later_error) {
    for (int i = 0; i < 1000; i++) {
        say("ERROR", "queue %s is %d deep", (const char *[]){"a", "b", "c"}[i % 3], i);
        pass(1);
    }
    say("ERROR", "the flux capacitor melted");
    cr_expect(g_str_has_suffix(tally(FACT_UNLISTED_FAULT).latest->text, "melted"));
}

Test(fold, a_long_wait_stays_fresh_and_is_news_after_an_unusual_silence) {
    for (int i = 0; i < 500; i++) {
        say("INFO", "ReportTimeoutProc: report timeout! streamId=1");
        pass(180);
        const Fd__Event *latest = tally(FACT_SLOW_PROGRESS).latest;
        cr_assert(latest && now_us - MAX(latest->time_us, latest->last_us) < 600 * US_PER_S, "line %d", i);
    }
    pass(3600);
    say("INFO", "ReportTimeoutProc: report timeout! streamId=1");
    cr_expect(is_just_sent(FACT_SLOW_PROGRESS));
}

Test(fold, a_fault_is_news_each_time_since_the_job_may_have_restarted) {
    for (int i = 0; i < 500; i++) {
        pass(STEP_S);
        say("ERROR", KERNEL_FAULT);
    }
    cr_expect_eq(tally(FACT_LOGGED_FAULT).events, 500);
}

Test(fold, a_fault_is_news_after_a_short_pause_too_until_it_has_proved_steady) {
    for (int i = 0; i < 500; i++) {
        pass(10);
        say("ERROR", KERNEL_FAULT);
        say("ERROR", KERNEL_FAULT);
    }
    log_stream_finish(stream);
    unsigned apart = 0;
    EACH (const Fd__Event, event, events)
        apart += fact_kind(event) == FACT_LOGGED_FAULT && event->count == 1;
    cr_expect_eq(apart, 50);
}

Test(fold, other_news_brings_the_time_of_the_latest_repeat) {
    for (int i = 0; i < 50 + 45; i++) {
        pass(10);
        say("ERROR", KERNEL_FAULT);
    }
    int64_t last_us = now_us;
    pass(1);
    cr_expect_lt(tally(FACT_LOGGED_FAULT).latest->last_us, last_us);
    say("ERROR", "the flux capacitor melted");
    pass(1);
    cr_expect_eq(tally(FACT_LOGGED_FAULT).latest->last_us, last_us);
}

static void expect_each_allocation_error_withdrawn(void) {
    int64_t pending_us = 0;
    EACH (const Fd__Event, event, events) {
        if (event->count > 1)
            continue;
        if (fact_kind(event) == FACT_ALLOCATION_RECOVERED && event->time_us - pending_us < US_PER_S)
            pending_us = 0;
        else if (strstr(event->text, "halMemAlloc") && !pending_us)
            pending_us = event->time_us;
    }
    cr_expect_eq(pending_us, 0);
}

Test(fold, allocations_that_always_recover_fold_but_one_that_does_not_is_sent) {
    for (int i = 0; i < STEPS; i++) {
        say("ERROR", NO_MEMORY, i);
        if (i % 1000 == 999) // read between the error and its withdrawal
            pass(0);
        say("ERROR", IGNORABLE);
        pass(STEP_S);
    }
    cr_expect_lt(events->len, 2 * FEW);
    expect_each_allocation_error_withdrawn();
    say("ERROR", NO_MEMORY, 1);
    say("ERROR", IGNORABLE);
    say("ERROR", NO_MEMORY, 1);
    pass(0);
    cr_expect_eq(tally(FACT_LOGGED_FAULT).latest->time_us, now_us);
    cr_expect_lt(tally(FACT_ALLOCATION_RECOVERED).latest->time_us, now_us);
}

Test(fold, a_withdrawal_that_comes_too_late_does_not_swallow_the_error) {
    for (int i = 0; i < 200; i++) {
        say("ERROR", NO_MEMORY, i);
        say("ERROR", IGNORABLE);
        now_us += STEP_S * US_PER_S;
    }
    say("ERROR", NO_MEMORY, 1);
    int64_t failed_us = now_us;
    now_us += 45 * US_PER_S;
    say("ERROR", IGNORABLE);
    log_stream_finish(stream);
    cr_expect_eq(tally(FACT_LOGGED_FAULT).latest->time_us, failed_us);
}

Test(fold, what_decides_a_verdict_passes_after_any_number_of_distinct_errors) {
    for (unsigned i = 0; i < 2 * LIMIT_PROCESS_EVENTS; i++) {
        say_distinct_error(i);
        now_us += 31 * US_PER_S;
    }
    cr_assert(!is_just_sent(FACT_ERROR_LINE) && tally(FACT_ERROR_LINE).events == LIMIT_PROCESS_EVENTS * 3 / 2);
    static const struct {
        const char *line;
        FactKind kind;
    } decisive[] = {
        {KERNEL_FAULT, FACT_LOGGED_FAULT},
        {"para information is notify id:[0x1], remote rank:[3].", FACT_TASK_WAIT},
        {"wait socket establish timeout, role[0] rank[1] timeout[120 s]", FACT_RETRIED_WAIT},
        {"cqe error status[12], remoteIP:[10.1.1.1]", FACT_CQE},
        {"local rank [10.0.0.1/0]: crimer rank [10.0.0.2/1] status[LOST] by informer rank [10.0.0.1/1]",
         FACT_HEARTBEAT},
        {"hcom init by file success,take time [1]us, rankNum[8], rank[1],server[s], device[1]", FACT_COMM_IDENTITY},
        {"retry exec success", FACT_RETRY_SUCCEEDED},
        {"HcclCommResume:success, take time:[5210]us, comm[group_name_0]", FACT_RESTART},
        {"op_base comm destroy complete, take time [80819]us", FACT_TEARDOWN},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(decisive); i++) {
        say("ERROR", "%s", decisive[i].line);
        cr_expect(is_just_sent(decisive[i].kind), "%s", decisive[i].line);
    }
    log_stream_finish(stream);
    cr_expect_gt(tally(FACT_GAP).latest->gap->lost, LIMIT_PROCESS_EVENTS / 2);
}

Test(fold, the_files_of_a_process_share_one_cap_and_one_gap) {
    for (int file = 0; file < 3; file++) {
        open_file(SOURCE_PLOG);
        for (int i = 0; i < LIMIT_PROCESS_EVENTS / 2 + 100; i++)
            say("ERROR", "para information is notify id:[0x1], remote rank:[3].");
    }
    pass(600);
    say("ERROR", "para information is notify id:[0x1], remote rank:[5].");
    log_stream_finish(stream);
    KindTally waits = tally(FACT_TASK_WAIT), gaps = tally(FACT_GAP);
    cr_expect_lt(waits.events, LIMIT_PROCESS_EVENTS + 100);
    cr_expect_eq(waits.latest->wait->peer->rank, 5);
    cr_expect_eq(gaps.events, 1);
    cr_expect_eq(waits.events + gaps.latest->gap->lost, 3 * (LIMIT_PROCESS_EVENTS / 2 + 100) + 1);
}

Test(fold, a_device_log_folds_too) {
    open_file(SOURCE_DEVICE_PLOG);
    for (int i = 0; i < 1000; i++) {
        say("ERROR", "poll of channel %d returned %d", i % 5, -i);
        pass(STEP_S);
    }
    cr_expect_lt(events->len, FEW);
}

static void print_traceback(const char *exception, int number) {
    g_autofree char *text = g_strdup_printf("%s step %d\nTraceback (most recent call last):\n"
                                            "  File \"/work/log.py\", line 9, in upload\n    send()\n%s %d\n\n",
                                            walltime_format(now_us, ' ').text, number, exception, number);
    log_stream_feed(stream, span_of(text));
    pass(STEP_S);
}

Test(fold, a_console_s_recurring_traceback_folds_and_hides_no_other) {
    open_file(SOURCE_CONSOLE);
    for (int i = 0; i < 1400; i++)
        print_traceback("ValueError: dashboard refused point", i);
    unsigned sent = 0;
    EACH (const Fd__Event, event, events)
        sent += fact_kind(event) == FACT_CAUGHT_EXCEPTION;
    cr_expect(sent > 1000 && sent < 1000 + FEW, "%u", sent);
    print_traceback("ValueError: sample is too long:", 4097);
    log_stream_finish(stream);
    bool is_sent = false;
    EACH (const Fd__Event, event, events)
        is_sent |= strstr(event->text, "sample is too long") != NULL;
    cr_expect(is_sent);
}

Test(fold, a_console_s_progress_is_sent_ever_more_rarely_until_something_happens) {
    open_file(SOURCE_CONSOLE);
    for (int step = 0; step < 20000; step++) {
        g_autofree char *line = g_strdup_printf("%s step %d\n", walltime_format(now_us, ' ').text, step);
        log_stream_feed(stream, span_of(line));
        pass(1);
    }
    cr_expect_lt(events->len, FEW);
    cr_expect_leq(now_us - tally(FACT_ACTIVE).latest->time_us, 301 * US_PER_S);
    print_traceback("ValueError: sample is too long:", 4097);
    cr_expect_eq(tally(FACT_ACTIVE).latest->time_us, now_us - STEP_S * US_PER_S);
}
