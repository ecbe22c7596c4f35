// Puts a scenario's evidence to the engine, and holds the verdict against what was planted.
#pragma once

#include <criterion/criterion.h>

#include "aggregator/diagnose/job.h"
#include "tests/unit/scenarios/evidence.h"

// Every scenario, or those that the environment variable SCENARIOS lists by number or name: SCENARIOS=12,deadlock.
GPtrArray *chosen_scenarios(void);

// Options with every switch but `forked`, the seed and the culprit drawn at random.
SimOptions random_options(GRand *random);
// The same, with forked ranks in a third of the draws.
SimOptions random_options_and_layout(GRand *random);

typedef struct {
    const SimScenario *scenario;
    Sim *sim;
    SimOptions options; // as asked for
} ScenarioRun;

ScenarioRun scenario_run_new(const SimScenario *scenario, SimOptions options);
void scenario_run_clear(ScenarioRun *run);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(ScenarioRun, scenario_run_clear)

// The arguments of `fd-sim write` that give the same logs, and how they were gathered.
char *scenario_run_describe(const ScenarioRun *run, const EvidenceOptions *evidence);

// The report on each attempt (Report) of a job; `job` is NULL for collected logs.
GPtrArray *diagnose_attempts(const GPtrArray *events, const char *job, int64_t now_us);
// The places that a report blames, spelt as in SimAnswer.
char *blamed_places(const Report *report);

// Fails the test, and goes on, wherever a verdict is not the planted one.
void expect_planted_answers(const ScenarioRun *run, const EvidenceOptions *evidence);
