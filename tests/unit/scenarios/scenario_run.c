#include "tests/unit/scenarios/scenario_run.h"

GPtrArray *chosen_scenarios(void) {
    GPtrArray *chosen = g_ptr_array_new();
    const char *list = g_getenv("SCENARIOS");
    g_auto(GStrv) names = g_strsplit(list ? list : "", ",", -1);
    for (char **name = names; *name; name++) {
        cr_assert_not_null(sim_scenario_find(*name), "there is no scenario %s", *name);
        g_ptr_array_add(chosen, (void *)sim_scenario_find(*name));
    }
    for (const SimScenario *scenario = sim_scenarios; !*names && scenario->name; scenario++)
        g_ptr_array_add(chosen, (void *)scenario);
    return chosen;
}

SimOptions random_options(GRand *random) {
    SimOptions options = sim_default_options();
    options.seed = g_rand_int_range(random, 1, 10000);
    options.dialect = g_rand_boolean(random) ? SIM_G2 : SIM_G3;
    options.awaited_ranks = g_rand_boolean(random);
    options.launcher_kills = g_rand_boolean(random);
    options.shifted_ids = g_rand_boolean(random);
    options.ipv6 = g_rand_boolean(random);
    options.rank_table = g_rand_boolean(random);
    return options;
}

SimOptions random_options_and_layout(GRand *random) {
    SimOptions options = random_options(random);
    options.forked = options.seed % 3 == 0;
    options.parent_is_rank = options.seed % 6 == 0;
    return options;
}

ScenarioRun scenario_run_new(const SimScenario *scenario, SimOptions options) {
    g_autoptr(GError) error = NULL;
    ScenarioRun run = {scenario, sim_play(scenario, &options, &error), options};
    cr_assert_not_null(run.sim, "%s", error ? error->message : "");
    return run;
}

void scenario_run_clear(ScenarioRun *run) {
    sim_free(run->sim);
}

char *scenario_run_describe(const ScenarioRun *run, const EvidenceOptions *evidence) {
    const SimOptions *options = &run->options;
    return g_strdup_printf("%s --servers %d --devices %d --dialect G%d --seed %u --culprit %d%s%s%s%s%s%s%s (%d, %s)",
                           run->scenario->name, options->servers, options->devices, options->dialect, options->seed,
                           options->culprit, options->awaited_ranks ? " --awaited-ranks" : "",
                           options->launcher_kills ? " --launcher-kills" : "",
                           options->shifted_ids ? " --shifted-ids" : "", options->ipv6 ? " --ipv6" : "",
                           options->rank_table ? " --rank-table" : "", options->forked ? " --forked" : "",
                           options->parent_is_rank ? " --parent-is-rank" : "", run->scenario->number,
                           evidence->mode == EVIDENCE_LIVE ? "live" : "collected");
}

GPtrArray *diagnose_attempts(const GPtrArray *events, const char *job_id, int64_t now_us) {
    g_autoptr(Job) job = job_new(job_id);
    EACH (Fd__Event, event, events)
        if (!job_id || !*event->process || g_str_equal(event->job, job_id))
            job_add(job, event);
    GPtrArray *reports = g_ptr_array_new_with_free_func((GDestroyNotify)report_unref);
    Question question = {.catalog = built_in_catalog(), .now_us = now_us};
    for (unsigned attempts = 1; reports->len < attempts;) {
        question.attempt++;
        Report *report = job_diagnose(job, &question);
        cr_assert_not_null(report, "no report on attempt %d", question.attempt);
        g_ptr_array_add(reports, report);
        attempts = report->attempts->len;
    }
    return reports;
}

char *blamed_places(const Report *report) {
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    EACH (Finding, finding, report->findings)
        EACH_IN_ARRAY (Place, place, finding->places)
            g_ptr_array_add(names, (char *)place->name);
    return sim_name_set(names);
}

static bool shows_loop(const Report *report) {
    const GPtrArray *chain = report->waiting_chain;
    unsigned first;
    return chain->len > 2 &&
           g_ptr_array_find_with_equal_func((GPtrArray *)chain, chain->pdata[chain->len - 1], g_str_equal, &first) &&
           first < chain->len - 1;
}

static bool notes_mention(const Report *report, const char *name) {
    EACH (char, note, report->notes)
        if (strstr(note, name))
            return true;
    return false;
}

// Spelt as in SimVerdict.
static char *reasons_and_actions(const Report *report) {
    GString *text = g_string_new(NULL);
    EACH (const Finding, finding, report->findings)
        g_string_append_printf(text, "%s%s %s", text->len ? ", " : "", finding->reason, action_name(finding->action));
    return g_string_free(text, FALSE);
}

// `findings` is NULL to look at the places alone.
static bool is_right(const SimAnswer *answer, EvidenceMode mode, const char *places, const char *findings) {
    EACH_IN_ARRAY (const SimVerdict, verdict, answer->verdicts)
        if ((!verdict->from_logs_alone || mode == EVIDENCE_COLLECTED || answer->has_only_logs) &&
            g_str_equal(verdict->places, places) &&
            (!findings || !verdict->findings || g_str_equal(verdict->findings, findings)))
            return true;
    return false;
}

// What is wrong with a report, or NULL.
static const char *objection(const SimAnswer *answer, const Report *report, const char *blamed, const char *findings,
                             EvidenceMode mode) {
    if (!is_right(answer, mode, blamed, NULL))
        return "wrong culprit";
    if (!is_right(answer, mode, blamed, findings))
        return "wrong reason or action";
    if (!g_str_equal(blamed, answer->culprits))
        return NULL;
    if (answer->outcome == SIM_HEALTHY && report->state != VERDICT_HEALTHY)
        return "not called healthy";
    if (answer->outcome == SIM_FAULT && report->state < VERDICT_SUSPECTED)
        return "neither suspected nor confirmed";
    if (answer->outcome == SIM_DEADLOCK && !shows_loop(report))
        return "the waiting chain shows no loop";
    if (answer->noted && !notes_mention(report, answer->noted))
        return "no note names the skewed server or the recovered device";
    return NULL;
}

static void expect_answers(const char *what, const GPtrArray *answers, const GPtrArray *reports, EvidenceMode mode) {
    cr_expect_eq(reports->len, answers->len, "%s: wanted %u attempts, got %u", what, answers->len, reports->len);
    for (unsigned i = 0; i < MIN(answers->len, reports->len); i++) {
        const SimAnswer *answer = answers->pdata[i];
        const Report *report = reports->pdata[i];
        g_autofree char *blamed = blamed_places(report), *findings = reasons_and_actions(report);
        const char *wrong = objection(answer, report, blamed, findings, mode);
        if (wrong)
            cr_expect_fail("%s, attempt %d of %s: %s: wanted [%s] (%s), got [%s] (%s), %s: %s", what, answer->attempt,
                           answer->job, wrong, answer->culprits,
                           g_array_index(answer->verdicts, SimVerdict, 0).findings, blamed, findings,
                           verdict_state_name(report->state), report->summary);
    }
}

static GPtrArray *answers_of_job(const Sim *sim, const char *job) {
    GPtrArray *answers = g_ptr_array_new();
    EACH (SimAnswer, answer, sim->answers)
        if (g_str_equal(answer->job, job))
            g_ptr_array_add(answers, answer);
    return answers;
}

// Collected logs carry no job id, so a healthy job beside the simulation's own may or may not be listed.
static void drop_healthy_neighbours(GPtrArray *reports, unsigned wanted) {
    for (unsigned i = reports->len; i-- > 0 && reports->len > wanted;)
        if (((Report *)reports->pdata[i])->state == VERDICT_HEALTHY)
            g_ptr_array_remove_index(reports, i);
}

void expect_planted_answers(const ScenarioRun *run, const EvidenceOptions *evidence) {
    g_autofree char *what = scenario_run_describe(run, evidence);
    g_autoptr(GPtrArray) events = gather_evidence(run->sim, evidence);
    bool live = evidence->mode == EVIDENCE_LIVE;
    EACH (SimAnswer, first, run->sim->answers) {
        if (first->attempt > 1 || (!live && !g_str_equal(first->job, run->options.job)))
            continue;
        g_autoptr(GPtrArray) answers = answers_of_job(run->sim, first->job);
        g_autoptr(GPtrArray) reports = diagnose_attempts(events, live ? first->job : NULL, 0);
        if (!live && answers->len < run->sim->answers->len)
            drop_healthy_neighbours(reports, answers->len);
        expect_answers(what, answers, reports, evidence->mode);
    }
}
