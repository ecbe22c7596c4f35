// The simulator keeps the promises that the other tests rest on.
#include "tests/sim/say.h"
#include "tests/unit/scenarios/scenario_run.h"

static char *all_logs(const Sim *sim) {
    GString *text = g_string_new(NULL);
    EACH (SimRank, owner, sim->log_owners) {
        g_autoptr(GPtrArray) files = sim_files(owner, &(SimFileOptions){0});
        EACH (SimFile, file, files)
            g_string_append(text, file->text->str);
    }
    return g_string_free(text, FALSE);
}

static char *logs_of(const char *name, SimOptions options) {
    g_auto(ScenarioRun) run = scenario_run_new(sim_scenario_find(name), options);
    return all_logs(run.sim);
}

Test(simulator, the_seed_alone_decides) {
    SimOptions options = sim_default_options();
    g_autofree char *first = logs_of("port-down", options);
    g_autofree char *again = logs_of("port-down", options);
    options.seed++;
    g_autofree char *other = logs_of("port-down", options);
    cr_expect(g_str_equal(first, again));
    cr_expect_not(g_str_equal(first, other));
}

Test(simulator, a_hang_without_a_timeout_logs_no_error) {
    g_autofree char *logs = logs_of("host-hang-without-timeout", sim_default_options());
    cr_expect_not_null(strstr(logs, "status[STUCK]"));
    cr_expect_null(strstr(logs, "[ERROR]"));
}

Test(simulator, cann_8_5_prints_no_debug_line) {
    g_autofree char *logs = logs_of("clean-end", sim_default_options());
    cr_expect_null(strstr(logs, "attr init"));
}

Test(simulator, a_quick_launcher_leaves_no_trace_of_a_killed_rank) {
    SimOptions options = sim_default_options();
    options.launcher_kills = true;
    g_autofree char *logs = logs_of("rank-killed", options);
    cr_expect_null(strstr(logs, "LOST"));
    cr_expect_null(strstr(logs, "[ERROR]"));
}

static unsigned lines_per_rank(const SimScenario *scenario, int servers) {
    SimOptions options = sim_default_options();
    options.servers = servers;
    g_auto(ScenarioRun) run = scenario_run_new(scenario, options);
    unsigned lines = 0;
    EACH (SimRank, rank, run.sim->ranks)
        lines += rank->lines->len;
    return lines / run.sim->ranks->len;
}

Test(simulator, a_rank_of_a_larger_job_logs_no_more) {
    for (const SimScenario *scenario = sim_scenarios; scenario->name; scenario++)
        cr_expect_leq(lines_per_rank(scenario, 36), lines_per_rank(scenario, 12) * 3 / 2, "%s", scenario->name);
}

Test(simulator, files_rotate_below_the_size_and_records_are_cut) {
    SimOptions options = sim_default_options();
    options.servers = 32;
    g_auto(ScenarioRun) run = scenario_run_new(sim_scenario_find("tls-differs"), options);
    g_autoptr(GPtrArray) files =
        sim_files(run.sim->ranks->pdata[0], &(SimFileOptions){.rotate_bytes = SIM_RECORD_BYTES});
    size_t largest = 0;
    EACH (SimFile, file, files)
        largest = MAX(largest, file->text->len);
    cr_expect_eq(largest, SIM_RECORD_BYTES);
}
