// Every scenario gives exactly what was planted, from live evidence and from collected logs.
#include "tests/unit/scenarios/scenario_run.h"

static void examine_both_ways(const SimScenario *scenario, SimOptions options) {
    g_auto(ScenarioRun) run = scenario_run_new(scenario, options);
    expect_planted_answers(&run, &(EvidenceOptions){EVIDENCE_LIVE});
    expect_planted_answers(&run, &(EvidenceOptions){EVIDENCE_COLLECTED});
}

// The two dialects share a scenario's four variants, so that each sees both values of each switch. The seed, and with
// it the culprit, differs from one variant to the next.
static void examine_dialect(SimDialect dialect) {
    g_autoptr(GPtrArray) scenarios = chosen_scenarios();
    EACH (SimScenario, scenario, scenarios) {
        for (unsigned variant = 0; variant < 4; variant++) {
            if ((variant + variant / 2 + dialect + scenario->number) % 2)
                continue;
            SimOptions options = sim_default_options();
            options.dialect = dialect;
            options.awaited_ranks = variant & 1;
            options.launcher_kills = variant & 2;
            options.seed = 100 * scenario->number + 5 * dialect + variant;
            examine_both_ways(scenario, options);
        }
    }
}

Test(culprits, before_cann_8_5) {
    examine_dialect(SIM_G2);
}

Test(culprits, since_cann_8_5) {
    examine_dialect(SIM_G3);
}

static void examine_forked(bool parent_is_rank) {
    g_autoptr(GPtrArray) scenarios = chosen_scenarios();
    EACH (SimScenario, scenario, scenarios) {
        g_autoptr(GRand) random = g_rand_new_with_seed(2 * scenario->number + parent_is_rank);
        SimOptions options = random_options(random);
        options.forked = true;
        options.parent_is_rank = parent_is_rank;
        examine_both_ways(scenario, options);
    }
}

Test(culprits, when_ranks_log_into_their_parents_files) {
    examine_forked(false);
}

Test(culprits, when_ranks_log_into_the_first_ranks_files) {
    examine_forked(true);
}

Test(culprits, at_other_sizes_and_at_either_end_of_the_job) {
    static const struct { int servers, devices; } SIZES[] = {{2, 8}, {3, 16}, {6, 8}, {2, 16}, {5, 8}, {9, 8}, {3, 8}};
    g_autoptr(GPtrArray) scenarios = chosen_scenarios();
    EACH (SimScenario, scenario, scenarios) {
        g_autoptr(GRand) random = g_rand_new_with_seed(scenario->number);
        for (int last = 0; last <= 1; last++) {
            SimOptions options = random_options_and_layout(random);
            unsigned size = (2 * scenario->number + last) % G_N_ELEMENTS(SIZES);
            options.servers = MAX(SIZES[size].servers, scenario->min_servers);
            options.devices = SIZES[size].devices;
            options.culprit = last * (options.servers * options.devices - 1);
            examine_both_ways(scenario, options);
        }
    }
}

Test(culprits, among_hundreds_of_ranks) {
    SimOptions options = sim_default_options();
    options.servers = 32;
    examine_both_ways(sim_scenario_find("host-hang-without-heartbeat"), options);
    options.awaited_ranks = true;
    examine_both_ways(sim_scenario_find("port-down"), options);
}

// The report on a job that still runs, `after_s` after the fault.
static void expect_while_running(const char *name, int after_s, bool tentative) {
    g_auto(ScenarioRun) run = scenario_run_new(sim_scenario_find(name), sim_default_options());
    EvidenceOptions evidence = {EVIDENCE_LIVE, .files.until_us = run.sim->fault_us + after_s * US_PER_S};
    g_autoptr(GPtrArray) events = gather_evidence(run.sim, &evidence);
    g_autoptr(GPtrArray) reports =
        diagnose_attempts(events, run.options.job, run.options.epoch_us + evidence.files.until_us);
    const Report *report = reports->pdata[0];
    const SimAnswer *answer = run.sim->answers->pdata[0];
    g_autofree char *blamed = blamed_places(report);
    cr_expect(report->provisional, "%s", name);
    if (tentative) {
        EACH (Finding, finding, report->findings)
            cr_expect(finding->tentative, "%s after %d s would wake someone: %s", name, after_s, finding->summary);
    } else {
        cr_expect_str_eq(blamed, answer->culprits, "%s after %d s: wanted [%s], got [%s]: %s", name, after_s,
                         answer->culprits, blamed, report->summary);
    }
}

Test(culprits, long_before_any_wait_times_out) {
    expect_while_running("rank-killed", 10, false);
    expect_while_running("ai-core-fault", 10, false);
    expect_while_running("port-down", 40, false);
    expect_while_running("server-loses-power", 60, false);
    expect_while_running("switch-fails", 40, false);
    expect_while_running("host-hang", 1230, false);
    expect_while_running("host-hang-without-timeout", 130, false);
}

Test(culprits, a_checkpoint_wakes_nobody) {
    expect_while_running("harmless-noise", 1200, true);
}
