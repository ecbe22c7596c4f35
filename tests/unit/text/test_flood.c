// Consoles that are nearly all repeats give what they would if each line were read.
#include <criterion/criterion.h>

#include "agent/parse/stream.h"
#include "agent/parse/text/redraws.h"
#include "common/each.h"
#include "common/source.h"
#include "common/walltime.h"
#include "tests/unit/built_in_catalog.h"

#define OUT_OF_MEMORY "RuntimeError: NPU out of memory. Tried to allocate 2.00 GiB"
#define KERNEL_FAULT "Aicore kernel execute failed, device_id=%d, stream_id=2, task_id=%d, fault kernel_name=Add_1, x\n"

// Too few for an excerpt to count as a flood.
enum { FEW_LINES = 100, FLOOD_LINES = 6000 };

static GString *console;

static void begin(void) {
    console = g_string_new(NULL);
}

static void end(void) {
    g_string_free(console, true);
}

TestSuite(flood, .init = begin, .fini = end);
TestSuite(redraws, .init = begin, .fini = end);

// The stream is flushed after each `lines_at_once` lines.
static GPtrArray *read_console(unsigned lines_at_once) {
    LogOrigin origin = {.source = SOURCE_CONSOLE,
                        .file = "a.log",
                        .pid = -1,
                        .device = -1,
                        .near_wall_us = walltime_from_fields(2025, 6, 1, 12, 0, 0)};
    GPtrArray *events = event_array_new();
    g_autoptr(LogStream) stream = log_stream_new(built_in_catalog(), &origin, 0, event_array_sink(events));
    for (Span rest = {console->str, console->len}; rest.len; log_stream_flush(stream)) {
        size_t len = 0;
        for (unsigned i = 0; i < lines_at_once && len < rest.len; i++)
            len = MIN(len + span_until(span_skip(rest, len), "\n").len + 1, rest.len);
        log_stream_feed(stream, (Span){rest.at, len});
        rest = span_skip(rest, len);
    }
    log_stream_finish(stream);
    return events;
}

// Each fault with its last count, in the order of the file.
static char *faults_of(unsigned lines_at_once) {
    g_autoptr(GPtrArray) events = read_console(lines_at_once);
    GString *list = g_string_new(NULL);
    EACH (const Fd__Event, first, events) {
        if (first->fact_case != FD__EVENT__FACT_FAULT || first->count > 1)
            continue;
        unsigned count = 1;
        EACH (const Fd__Event, event, events)
            if (event->fact_case == FD__EVENT__FACT_FAULT && event->offset == first->offset)
                count = MAX(count, event->count);
        g_string_append_printf(list, "%s pid %d device %d at %" G_GUINT64_FORMAT " x%u\n", first->fault->code,
                               first->pid, first->fault->logical_device, first->offset, count);
    }
    return g_string_free(list, false);
}

static void expect_as_if_read(const char *wanted) {
    g_autofree char *counted = faults_of(UINT_MAX);
    g_autofree char *read = faults_of(FEW_LINES);
    cr_expect_str_eq(counted, read);
    cr_expect_not_null(strstr(counted, wanted), "no \"%s\" in:\n%s", wanted, counted);
}

static void print_header(int pid, int minute, int step) {
    g_string_append_printf(console, "[ERROR] RUNTIME(%d,python3):2025-05-01-10:%02d:%02d.%03d.000 [e.cc:9]%d ", pid,
                           minute, step / 1000, step % 1000, pid);
}

static void print_flood(int minute, int from_step) {
    for (int step = from_step; step < from_step + FLOOD_LINES; step++) {
        print_header(70 + step % 2, minute, step);
        g_string_append_printf(console, KERNEL_FAULT, step % 2, step);
    }
}

Test(flood, repeats_with_other_times_and_counters_are_counted_for_each_writer) {
    print_flood(0, 0);
    expect_as_if_read("x3000\n");
}

Test(flood, one_line_of_another_process_and_device_is_found_in_it) {
    print_flood(0, 0);
    print_header(75, 0, FLOOD_LINES);
    g_string_append_printf(console, KERNEL_FAULT, 5, FLOOD_LINES);
    print_flood(0, FLOOD_LINES);
    expect_as_if_read("pid 75 device 5 ");
}

Test(flood, another_fault_is_found_in_it) {
    print_flood(0, 0);
    print_header(70, 0, FLOOD_LINES);
    g_string_append(console, "rtStreamSynchronize:ErrCode=507054, desc=[hbm Multi-bit ECC error]\n");
    print_flood(0, FLOOD_LINES);
    expect_as_if_read(" x1\n");
}

Test(flood, a_line_that_differs_only_in_its_error_code_is_no_repeat) {
    for (int step = 0; step < 2 * FLOOD_LINES; step++) {
        print_header(70, 0, step);
        g_string_append_printf(console, "task %d: synchronize stream failed, runtime result = %d\n", step,
                               step == FLOOD_LINES ? 507054 : 507015);
    }
    expect_as_if_read(" x1\n");
}

Test(flood, the_same_lines_after_a_pause_are_news) {
    print_flood(0, 0);
    g_autofree char *before = faults_of(UINT_MAX);
    print_flood(30, 0);
    expect_as_if_read(before);
}

#define TRACEBACK "Traceback (most recent call last):\n  File \"/w/train.py\", line 7, in step\n    run()\n"

Test(flood, known_lines_in_a_new_combination_are_read) {
    for (int step = 0; step < 2000; step++) {
        int device = step % 2 * 3;
        g_string_append_printf(console,
                               TRACEBACK "RuntimeError: ACL stream synchronize failed, error code:%d\n[ERROR] "
                                         "2025-05-01-10:00:%02d (PID:7%d, Device:%d, RankID:%d) ERR00100 PTA call\n",
                               !device || step == 1903 ? 507054 : 507048, step / 100, device, device, device);
    }
    expect_as_if_read("pid 73 device 3 ");
}

static void print_record(int time_ms, const char *text) {
    g_string_append_printf(console, "2025-05-01 10:%02d:%02d,%03d %s\n", time_ms / 60000, time_ms / 1000 % 60,
                           time_ms % 1000, text);
}

static bool last_error_was_fatal(void) {
    g_autoptr(GPtrArray) events = read_console(UINT_MAX);
    bool is_fatal = false;
    EACH (const Fd__Event, event, events)
        is_fatal |= event->fact_case == FD__EVENT__FACT_FAULT && !event->fault->incidental &&
                    event->offset > console->len * 9 / 10;
    return is_fatal;
}

Test(flood, an_error_that_the_job_outlived_many_times_can_end_it) {
    for (int burst = 0; burst <= 60; burst++) {
        for (int i = 0; i < 30; i++)
            print_record(burst * 45000 + i, "ERROR request failed\n" TRACEBACK "ValueError: bad sample");
        for (int i = 0; i < 30; i++)
            print_record(burst * 45000 + 1000 + i * (burst < 60 ? 1450 : 10), "INFO worker: handled a batch");
    }
    cr_expect(last_error_was_fatal());
}

static void print_resets(int count) {
    for (int i = 0; i < count; i++)
        g_string_append(console, "ConnectionResetError: [Errno 104] Connection reset by peer\n\n");
    for (int i = 0; i < 30; i++)
        g_string_append_c(console, '\n');
}

Test(flood, the_noise_of_a_teardown_is_an_error_once_the_work_goes_on) {
    g_string_append(console, "Evaluation completed successfully\n");
    print_resets(2600);
    g_string_append(console, "ERROR none\nstep 1 loss: 2.0\nstep 2 loss: 1.9\n");
    print_resets(0);
    print_resets(200);
    cr_expect(last_error_was_fatal());
}

static void draw_bar(const char *name, int from, int until) {
    for (int step = from; step < until; step++)
        g_string_append_printf(console, "\r%s: %3d%%|██▍   | %d/9000 [00:%02d<10:00, 9.1it/s, loss=1.%d]", name,
                               step / 90, step, step / 200, step);
}

Test(redraws, keep_the_first_drawing_of_each_bar_all_other_text_and_the_end) {
    draw_bar("train", 0, 100);
    g_string_append(console, "\rsaving a checkpoint");
    draw_bar("eval", 0, 100);
    draw_bar("train", 100, 200);
    g_autoptr(GString) kept = without_redraws((Span){console->str, console->len});
    g_auto(GStrv) parts = g_strsplit(kept->str, "\r", -1);
    cr_assert_eq(g_strv_length(parts), 8, "%s", kept->str);
    cr_expect(g_str_has_prefix(parts[1], "train") && strstr(parts[1], " 0/9000"));
    cr_expect_str_eq(parts[2], "saving a checkpoint");
    cr_expect(g_str_has_prefix(parts[3], "eval") && strstr(parts[7], " 199/9000"));
}

Test(redraws, an_error_that_is_glued_to_a_bar_is_read) {
    draw_bar("train", 0, 3000);
    g_string_append(console, "[rank3]: " OUT_OF_MEMORY);
    draw_bar("train", 3000, 6000);
    g_autofree char *faults = faults_of(UINT_MAX);
    g_string_assign(console, OUT_OF_MEMORY "\n");
    g_autofree char *alone = faults_of(UINT_MAX);
    cr_assert(*alone);
    cr_expect(span_has(span_of(faults), g_strdelimit(alone, " ", '\0')), "%s is not in %s", alone, faults);
}
