#include <criterion/criterion.h>

#include "agent/parse/stream.h"
#include "common/each.h"
#include "common/limits.h"
#include "common/source.h"
#include "common/walltime.h"

#define HEAD "[ERROR] RUNTIME(7,python3):2026-03-04-05:06:07.008.009 [e.cc:9]7 "
#define KERNEL_FAULT HEAD "Aicore kernel execute failed, device_id=1, stream_id=2, fault kernel_name=Add_1, hash=5.\n"

static Catalog *catalog;
static GPtrArray *events;
static LogStream *stream;

static void open_stream(void) {
    catalog = catalog_load(NULL, NULL);
    events = event_array_new();
    LogOrigin origin = {
        .source = SOURCE_PLOG, .process = "7", .pid = 7, .device = -1, .zone_offset_us = 3600 * US_PER_S};
    stream = log_stream_new(catalog, &origin, 100, event_array_sink(events));
}

static void close_stream(void) {
    log_stream_free(stream);
    g_ptr_array_unref(events);
    catalog_unref(catalog);
}

TestSuite(stream, .init = open_stream, .fini = close_stream);

static void feed(const char *text) {
    log_stream_feed(stream, span_of(text));
}

static unsigned count_of(Fd__Event__FactCase kind) {
    unsigned count = 0;
    EACH (const Fd__Event, event, events)
        count += event->fact_case == kind;
    return count;
}

static const Fd__Event *last_of(Fd__Event__FactCase kind) {
    const Fd__Event *last = NULL;
    EACH (const Fd__Event, event, events)
        last = event->fact_case == kind ? event : last;
    cr_assert_not_null(last);
    return last;
}

Test(stream, a_line_waits_for_its_end_and_the_offset_stays_before_it) {
    feed("filler\n" HEAD "Aicore kernel exec");
    log_stream_flush(stream);
    cr_expect_eq(count_of(FD__EVENT__FACT_FAULT), 0);
    cr_expect_eq(log_stream_offset(stream), 107);
    feed("ute failed, device_id=1, fault kernel_name=\xff.\r\n");
    const Fd__Event *fault = last_of(FD__EVENT__FACT_FAULT);
    cr_expect_eq(fault->offset, 107);
    cr_expect_eq(fault->wall_us - fault->time_us, 3600 * US_PER_S);
    cr_expect(g_str_has_suffix(fault->text, "kernel_name=\xef\xbf\xbd."));
}

Test(stream, an_overlong_line_is_cut_and_costs_nothing_else) {
    g_autofree char *filler = g_strnfill(3 * LIMIT_LINE_BYTES, 'x');
    g_autofree char *text = g_strconcat(filler, "\n" KERNEL_FAULT, NULL);
    feed(text);
    cr_expect_eq(count_of(FD__EVENT__FACT_GAP), 1);
    cr_expect_eq(last_of(FD__EVENT__FACT_FAULT)->offset, 100 + strlen(filler) + 1);
    cr_expect_eq(log_stream_offset(stream), 100 + strlen(text));
}

Test(stream, repeats_become_a_count) {
    for (int i = 0; i < 1000; i++)
        feed(KERNEL_FAULT);
    cr_expect_eq(count_of(FD__EVENT__FACT_FAULT), 1);
    cr_expect_eq(count_of(FD__EVENT__FACT_ERROR), 10);
    log_stream_finish(stream);
    cr_expect_eq(last_of(FD__EVENT__FACT_FAULT)->count, 1000);
}

Test(stream, past_the_limit_of_waits_other_facts_still_pass) {
    for (int i = 0; i < LIMIT_PROCESS_EVENTS + 500; i++)
        feed(HEAD "para information is notify id:[0x1], remote rank:[3].\n");
    feed(KERNEL_FAULT HEAD "hcom init by file success,take time [1]us, rankNum[8], rank[1],server[s], device[1]\n");
    log_stream_finish(stream);
    cr_expect_eq(count_of(FD__EVENT__FACT_WAIT), LIMIT_PROCESS_EVENTS + 32);
    cr_expect_eq(count_of(FD__EVENT__FACT_FAULT), 2); // the first line is an unlisted error
    cr_expect_str_neq(last_of(FD__EVENT__FACT_FAULT)->fault->code, CATALOG_UNLISTED_ERROR);
    cr_expect_eq(count_of(FD__EVENT__FACT_IDENTITY), 1);
    cr_expect_eq(last_of(FD__EVENT__FACT_GAP)->gap->lost, 500 - 32);
}

Test(stream, a_line_with_stray_bytes_keeps_valid_text) {
    for (size_t at = 0; at < 16; at++) {
        char line[] = HEAD "base information is ................\n";
        line[sizeof line - 3 - at] = at % 2 ? '\0' : '\xff';
        log_stream_feed(stream, (Span){line, sizeof line - 1});
        const char *text = last_of(FD__EVENT__FACT_WAIT)->text;
        cr_expect(g_utf8_validate(text, -1, NULL) && strstr(text, "\ufffd"), "at %zu: %s", at, text);
    }
}

Test(stream, blacklisted_errors_are_no_errors) {
    feed("[ERROR] DRV(7,python3):2026-03-04-05:06:07.008.009 Ioctl on the device failed\n");
    cr_expect_eq(count_of(FD__EVENT__FACT_ERROR), 0);
}

#define FORK_HEAD(level, pid, second)                                                                                  \
    "[" level "] RUNTIME(" #pid ",python3):2026-03-04-05:06:" second ".000.000 [e.cc:9]7 "
#define FORK_FAULT(pid)                                                                                                \
    FORK_HEAD("ERROR", pid, "07") "Aicore kernel execute failed, device_id=1, fault kernel_name=A.\n"

static const Fd__Event *nth_of(int pid, Fd__Event__FactCase kind, int place) {
    EACH (const Fd__Event, event, events)
        if (event->pid == pid && event->fact_case == kind && place-- == 0)
            return event;
    return NULL;
}

Test(stream, each_writer_has_its_own_burst_and_repeats) {
    for (int i = 0; i < 12; i++)
        feed(KERNEL_FAULT FORK_FAULT(71));
    feed(FORK_FAULT(72));
    log_stream_finish(stream);
    cr_expect_eq(count_of(FD__EVENT__FACT_ERROR), 21);
    cr_expect_eq(nth_of(7, FD__EVENT__FACT_FAULT, 1)->count, 12);
    cr_expect_eq(nth_of(71, FD__EVENT__FACT_FAULT, 1)->count, 12);
    cr_expect_str_eq(nth_of(72, FD__EVENT__FACT_ERROR, 0)->process, "7");
    cr_expect_eq(nth_of(72, FD__EVENT__FACT_FAULT, 0)->offset, 100 + 12 * strlen(KERNEL_FAULT FORK_FAULT(71)));
}

Test(stream, a_recovery_of_one_writer_leaves_the_repeats_of_another_folded) {
    feed(KERNEL_FAULT FORK_HEAD("INFO", 71, "08") "HcclCommResume:success\n" KERNEL_FAULT);
    cr_expect_eq(count_of(FD__EVENT__FACT_FAULT), 1);
}

Test(stream, a_writer_past_its_limit_costs_the_others_nothing) {
    for (int i = 0; i < LIMIT_PROCESS_EVENTS + 100; i++)
        feed(HEAD "para information is notify id:[0x1], remote rank:[3].\n");
    feed(FORK_HEAD("ERROR", 71, "08") "para information is notify id:[0x1], remote rank:[5].\n");
    log_stream_finish(stream);
    cr_expect_eq(nth_of(71, FD__EVENT__FACT_WAIT, 0)->wait->peer->rank, 5);
    cr_expect_eq(last_of(FD__EVENT__FACT_GAP)->pid, 7);
}

Test(stream, each_writer_has_its_own_first_and_last_time) {
    feed(FORK_HEAD("INFO", 71, "01") "a\n" FORK_HEAD("INFO", 7, "02") "b\n" FORK_HEAD("INFO", 71, "03") "c\n" //
         FORK_HEAD("INFO", 711, "04") "d\n" FORK_HEAD("INFO", 7, "05") "e\n");
    log_stream_finish(stream);
    g_autoptr(GString) marks = g_string_new(NULL);
    EACH (const Fd__Event, event, events)
        g_string_append_printf(marks, "%d@%d ", event->pid, (int)(event->wall_us / US_PER_S % 60));
    cr_expect_str_eq(marks->str, "71@1 7@2 711@4 71@3 7@5 ");
}

Test(stream, a_line_without_a_header_is_of_the_record_before_it) {
    feed(KERNEL_FAULT FORK_HEAD("INFO", 71, "09") "nothing of interest\n");
    feed("cqe error status[12], remoteIP:[10.1.1.1]\n" KERNEL_FAULT);
    cr_expect_eq(last_of(FD__EVENT__FACT_CQE)->pid, 71);
    cr_expect_eq(last_of(FD__EVENT__FACT_CQE)->wall_us / US_PER_S % 60, 9);
}

Test(stream, two_records_on_a_line_keep_their_writers) {
    feed(HEAD "cut short" FORK_FAULT(71));
    cr_expect_not_null(nth_of(7, FD__EVENT__FACT_ERROR, 0));
    cr_expect_eq(last_of(FD__EVENT__FACT_FAULT)->pid, 71);
}

Test(stream, countless_writers_share_one_limit_and_keep_their_pids) {
    for (int pid = 100; pid < 6000; pid++) {
        g_autofree char *line = g_strdup_printf("[INFO] GE(%d,python3):2026-03-04-05:06:07.008.009 a\n", pid);
        feed(line);
    }
    feed(FORK_FAULT(9000));
    log_stream_finish(stream);
    cr_expect_eq(count_of(FD__EVENT__FACT_MARK), 4096);
    cr_expect_eq(last_of(FD__EVENT__FACT_FAULT)->pid, 9000);
}

Test(stream, records_that_differ_in_more_than_their_time_get_their_own_faults) {
    for (int round = 0; round < 2; round++)
        for (int kernel = 0; kernel < 50; kernel++) {
            g_autofree char *line =
                g_strdup_printf(HEAD "Aicore kernel execute failed, device_id=%d, fault kernel_name=A.\n", kernel);
            feed(line);
        }
    unsigned faults = 0;
    EACH (const Fd__Event, event, events)
        if (event->fact_case == FD__EVENT__FACT_FAULT)
            cr_expect_eq(event->fault->logical_device, (int)faults++);
    cr_expect_eq(faults, 50);
}

#define RUN_HEAD(second) "[INFO] HCCL(7,python3):2026-03-04-05:06:" second ".000.000 [e.cc:9] [7]"
#define READY(second, comm, size) RUN_HEAD(second) "[Communicator Key Info]identifier[" comm "] rankSize[" size "]\n"

Test(stream, an_identity_line_that_adds_nothing_is_left_out) {
    feed(READY("07", "world", "16") READY("07", "world", "16"));
    cr_expect_eq(count_of(FD__EVENT__FACT_IDENTITY), 1);
    feed(RUN_HEAD("07") "[LocalRank Key Info]userRank[9] hostIp[172.30.0.2] devicePhyId[5] server[node_1]\n");
    cr_expect_eq(last_of(FD__EVENT__FACT_IDENTITY)->identity->rank, 9);
}

Test(stream, another_communicator_or_the_same_made_again_is_kept) {
    feed(READY("07", "world", "16") READY("07", "tp", "16") READY("07", "tp", "8") READY("30", "tp", "8"));
    cr_expect_eq(count_of(FD__EVENT__FACT_IDENTITY), 4);
}
