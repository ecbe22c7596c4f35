// Processes that follow each other under one pid, and communicators that one process makes anew.
#include "agent/parse/stream.h"
#include "aggregator/diagnose/events/job_events.h"
#include "common/each.h"
#include "common/source.h"
#include "tests/unit/engine/scripted_job.h"

#define AT(time, text) "[INFO] HCCL(7,python3):2026-03-04-" time ".000.000 [a.cc:1] [7]" text "\n"
#define LOADED(time) AT(time, "attr init success, timeout=0ms.")
#define RUNTIME(time) AT(time, "GetVisibleDevices: ASCEND_RT_VISIBLE_DEVICES param was not set")
#define SETTINGS(time) AT(time, "[HCCL_ENV] HCCL_CONNECT_TIMEOUT set by default to [120]s")
#define ENTERS(time) AT(time, "Entry-HcclCommInitRootInfo:ranks[8], rank[1], identifier[world], deviceLogicId[1]")
#define READY(time) AT(time, "hcclCommInitInfo:rank[1], totalRanks[8], identifier[world]")
#define JOINS(time) ENTERS(time) SETTINGS(time) READY(time)

static void add_event(const Fd__Event *event, void *job_events) {
    job_events_add(job_events, event);
}

// When each run begins, with a + for a rank that was restarted. The texts are one pid's files, and end with NULL.
static void expect_runs(const char *wanted, const char *const *texts) {
    g_autoptr(Catalog) catalog = catalog_load(NULL, NULL);
    JobEvents *job_events = job_events_new();
    for (int i = 0; texts[i]; i++) {
        g_autofree char *file = g_strdup_printf("plog-7_%d.log", i);
        LogOrigin origin = {.source = SOURCE_PLOG, .file = file, .process = "7", .pid = 7, .device = -1};
        g_autoptr(LogStream) stream = log_stream_new(catalog, &origin, 0, (EventSink){add_event, job_events});
        log_stream_feed(stream, span_of(texts[i]));
        log_stream_finish(stream);
    }
    job_events_settle(job_events);
    g_autoptr(GString) got = g_string_new(NULL);
    EACH (const ProcessRun, run, ((const JobProcess *)job_events->processes->pdata[0])->runs)
        g_string_append_printf(got, "%s%.5s",
                               run->restarted ? " +"
                               : got->len     ? " "
                                              : "",
                               walltime_format(run->begin_us, ' ').text + strlen("2026-03-04 "));
    cr_expect_str_eq(got->str, wanted, "wanted %s, got %s", wanted, got->str);
    job_events_free(job_events);
}

#define EXPECT_LIVES(wanted, ...) expect_runs(wanted, (const char *const[]){__VA_ARGS__, NULL})

Test(restarts, any_line_that_is_printed_once_tells_a_second_process) {
    EXPECT_LIVES("01:00 +02:00", LOADED("01:00:00") JOINS("01:05:00"), LOADED("02:00:00"));
    EXPECT_LIVES("01:00 +02:00", RUNTIME("01:00:00") JOINS("01:05:00"), RUNTIME("02:00:00"));
    EXPECT_LIVES("01:00 +02:00", JOINS("01:00:00"), JOINS("02:00:00"));
    EXPECT_LIVES("01:00 +02:00", ENTERS("01:00:00") SETTINGS("01:00:00"), JOINS("02:00:00"));
}

Test(restarts, a_process_begins_with_its_file_and_only_once) {
    EXPECT_LIVES("01:00 +02:00", JOINS("01:00:00"), AT("02:00:00", "loading") JOINS("02:07:00"));
    EXPECT_LIVES("01:00 +02:00", LOADED("01:00:00") RUNTIME("01:03:00") JOINS("01:05:00"),
                 LOADED("02:00:00") RUNTIME("02:03:00") JOINS("02:05:00"));
}

Test(restarts, a_process_that_was_no_rank_is_not_expected_to_become_one) {
    EXPECT_LIVES("01:00 02:00", RUNTIME("01:00:00"), RUNTIME("02:00:00"));
}

Test(restarts, settings_that_one_process_prints_twice_are_no_restart) {
    EXPECT_LIVES("01:00", JOINS("01:00:00") SETTINGS("02:00:00"));
    EXPECT_LIVES("01:00", JOINS("01:00:00"), AT("02:00:00", "rotated") SETTINGS("02:07:00"));
}

SCRIPTED_SUITE(remaking);

static void make_world(double at, const char *id) {
    info(0, at, "HcclGetRootInfo success, take time [1]us, identifier[%s]", id);
    for (int rank = 0; rank < 4; rank++) {
        info(rank, at + 1, "Entry-HcclCommInitRootInfo:ranks[4], rank[%d], identifier[world]", rank);
        info(rank, at + 2, "SetupAgent rankNum[4], rank[%d], rootInfo identifier[%s], phydevId[%d]", rank, id, rank);
        join(rank, at + 3, "world", rank, 4);
    }
}

Test(remaking, a_roots_new_communicator_does_not_tie_two_attempts_together) {
    make_world(0, "s0_60000_0_1772600767000001");
    fail(1, 500, "could not copy a tensor");
    make_world(1000, "s0_60000_0_1772601767000001");
    for (int rank = 0; rank < 3; rank++)
        time_out(rank, 5000, "AllReduce", 5, NULL);
    cr_expect_eq(expect_culprits("n0 device-3", 112)->attempt, 2);
}
