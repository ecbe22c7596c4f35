#include "tests/unit/live/agents.h"

#define DAY_US (US_PER_S * 24 * 3600)

TestSuite(retention, .init = rig_open, .fini = live_rig_close);

static void run_job(const char *id) {
    send_start("a", id, id, 1);
    for (int i = 0; i < 300; i++)
        send_error("a", id, id);
    send_exit("a", id, id);
    rig_pass(125, "a");
}

static void prune(Retention retention) {
    while (store_prune(STORE, &retention, FLEET->jobs, rig_now_us))
        continue;
}

Test(retention, the_database_levels_off) {
    int64_t size_after_ten_days = 0;
    for (int day = 1; day <= 30; day++) {
        g_autofree char *id = g_strdup_printf("day-%d", day);
        rig_now_us += DAY_US;
        run_job(id);
        prune((Retention){5 * DAY_US, INT64_MAX});
        size_after_ten_days = day == 10 ? store_size(STORE) : size_after_ten_days;
    }
    cr_assert_leq(store_size(STORE), size_after_ten_days * 11 / 10);
    cr_assert_null(job_named("day-24"));
    cr_assert_eq(stored("day-26", FD__EVENT__FACT_ERROR), 300);
}

Test(retention, past_its_size_ended_jobs_go_and_running_ones_stay) {
    send_start("a", "running", "p", 1);
    run_job("older");
    run_job("newer");
    prune((Retention){DAY_US, store_size(STORE) - 1});
    cr_assert_eq(store_find_job(STORE, "older"), 0);
    cr_assert_neq(store_find_job(STORE, "newer"), 0);
    prune((Retention){DAY_US, 1});
    cr_assert_eq(stored("running", FD__EVENT__FACT_START), 1);
}
