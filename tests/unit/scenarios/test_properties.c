// The report depends on the evidence alone, and not on how it arrived.
#include "aggregator/report/render.h"
#include "tests/unit/scenarios/scenario_run.h"

static char *reports_as_json(const ScenarioRun *run, const GPtrArray *events, EvidenceMode mode) {
    g_autoptr(GPtrArray) reports = diagnose_attempts(events, mode == EVIDENCE_LIVE ? run->options.job : NULL, 0);
    g_autoptr(cJSON) list = cJSON_CreateArray();
    EACH (Report, report, reports)
        cJSON_AddItemToArray(list, report_to_json(report, run->options.job));
    return cJSON_Print(list);
}

static void expect_same_reports(const ScenarioRun *run, const EvidenceOptions *evidence, const char *change,
                                const char *wanted, const GPtrArray *events) {
    g_autofree char *got = reports_as_json(run, events, evidence->mode);
    size_t same = 0;
    while (wanted[same] && wanted[same] == got[same])
        same++;
    size_t shown = same - MIN(same, 150);
    g_autofree char *what = scenario_run_describe(run, evidence);
    cr_expect(wanted[same] == got[same], "%s, %s:\nwanted ...%.300s\ngot    ...%.300s", what, change, wanted + shown,
              got + shown);
}

// Every event at least once and a third of them twice, in a random order. The array borrows them.
static GPtrArray *shuffled_with_repeats(const GPtrArray *events, GRand *random) {
    GPtrArray *mixed = g_ptr_array_new();
    EACH (Fd__Event, event, events) {
        for (int copies = g_rand_int_range(random, 0, 3) ? 1 : 2; copies > 0; copies--) {
            int place = g_rand_int_range(random, 0, (int)mixed->len + 1);
            g_ptr_array_add(mixed, event);
            mixed->pdata[mixed->len - 1] = mixed->pdata[place];
            mixed->pdata[place] = event;
        }
    }
    return mixed;
}

static void vary_arrival(EvidenceMode mode) {
    static const char *const FEEDS[] = {
        [FEED_PIECES] = "read in pieces", [FEED_FLUSHED] = "flushed often", [FEED_RESTARTED] = "reader restarted"};
    g_autoptr(GPtrArray) scenarios = chosen_scenarios();
    EACH (SimScenario, scenario, scenarios) {
        g_autoptr(GRand) random = g_rand_new_with_seed(1000 * (mode + 1) + scenario->number);
        g_auto(ScenarioRun) run = scenario_run_new(scenario, random_options_and_layout(random));
        EvidenceOptions evidence = {mode};
        g_autoptr(GPtrArray) events = gather_evidence(run.sim, &evidence);
        g_autofree char *wanted = reports_as_json(&run, events, mode);

        g_autoptr(GPtrArray) mixed = shuffled_with_repeats(events, random);
        expect_same_reports(&run, &evidence, "shuffled and duplicated", wanted, mixed);

        evidence.feed = FEED_PIECES + (scenario->number + mode) % 3;
        g_autoptr(GPtrArray) pieces = gather_evidence(run.sim, &evidence);
        expect_same_reports(&run, &evidence, FEEDS[evidence.feed], wanted, pieces);
    }
}

Test(mode, changes_no_live_report) {
    vary_arrival(EVIDENCE_LIVE);
}

Test(mode, changes_no_report_on_collected_logs) {
    vary_arrival(EVIDENCE_COLLECTED);
}
