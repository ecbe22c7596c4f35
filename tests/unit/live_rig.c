#include "tests/unit/live_rig.h"

#include <glib/gstdio.h>

int64_t rig_now_us;
Live *rig_live;
uv_loop_t rig_loop;

static int64_t now(void) {
    return rig_now_us;
}

// Verdicts cost nothing, so that the pauses between them do not depend on the machine.
static int64_t no_time(void) {
    return 0;
}

static const Clock moved_clock = {now, now, no_time};
static LiveSettings settings;

static void start(void) {
    g_autoptr(GError) error = NULL;
    rig_live = live_open(&rig_loop, &settings, &error);
    g_assert_no_error(error);
}

static void stop(void) {
    live_stop(rig_live);
    uv_run(&rig_loop, UV_RUN_DEFAULT);
    g_clear_pointer(&rig_live, live_free);
    uv_run(&rig_loop, UV_RUN_DEFAULT);
}

void live_rig_open(Catalog *catalog, int64_t now_us) {
    // In memory, since a test makes thousands of commits.
    char folder[] = "/dev/shm/faultd-test-XXXXXX";
    g_assert(g_mkdtemp(folder));
    settings = (LiveSettings){g_build_filename(folder, STORE_FILE, NULL),
                              catalog_ref(catalog),
                              (SlowThresholds)SLOW_THRESHOLDS_DEFAULT,
                              {INT64_MAX / 2, INT64_MAX},
                              &moved_clock,
                              {30 * US_PER_S, 0}};
    rig_now_us = now_us;
    uv_loop_init(&rig_loop);
    start();
}

void live_rig_close(void) {
    stop();
    uv_loop_close(&rig_loop);
    g_autofree char *path = (char *)settings.path, *folder = g_path_get_dirname(path);
    g_remove(path);
    g_rmdir(folder);
    catalog_unref(settings.catalog);
}

void live_rig_restart(void) {
    stop();
    start();
}

void live_rig_settle(void) {
    transactions_wake(rig_live->transactions);
    uv_run(&rig_loop, UV_RUN_DEFAULT);
}

void live_rig_tick(void) {
    transactions_tick(rig_live->transactions);
    uv_run(&rig_loop, UV_RUN_DEFAULT);
}

static void keep_json(const char *json, void *kept) {
    *(char **)kept = g_strdup(json);
}

static void expect_no_error(const GError *error, G_GNUC_UNUSED void *kept) {
    g_assert_no_error(error);
}

char *live_rig_report(const char *job_id, ReportChoice choice) {
    live_rig_settle();
    char *json = NULL;
    int64_t key = store_find_latest_job(rig_live->fleet.store, job_id);
    report_request(rig_live, (ReportRequest){key, job_id, choice, keep_json, expect_no_error, (void *)&json});
    uv_run(&rig_loop, UV_RUN_DEFAULT);
    return json;
}
