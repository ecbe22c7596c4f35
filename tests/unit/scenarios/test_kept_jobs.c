// A job that is kept between verdicts reports what a new job with the same events does.
#include "common/order.h"
#include "tests/unit/kept_job.h"
#include "tests/unit/scenarios/scenario_run.h"

enum { VERDICTS = 14, ATTEMPTS = 4 };
#define ATTEMPT_US (3 * 3600 * US_PER_S)

static int compare_times(const void *a, const void *b) {
    return ORDER((*(Fd__Event *const *)a)->time_us, (*(Fd__Event *const *)b)->time_us);
}

static SimOptions small_options(const SimScenario *scenario, GRand *random) {
    SimOptions options = random_options_and_layout(random);
    options.servers = scenario->min_servers;
    return options;
}

// Those of the simulation's own job, in order of time.
static GPtrArray *events_of(const ScenarioRun *run, const EvidenceOptions *evidence) {
    GPtrArray *events = gather_evidence(run->sim, evidence);
    for (unsigned i = events->len; i-- > 0;) {
        const Fd__Event *event = events->pdata[i];
        if (*event->process && !g_str_equal(event->job, run->options.job))
            g_ptr_array_remove_index(events, i);
    }
    g_ptr_array_sort(events, compare_times);
    return events;
}

static void shuffle(GPtrArray *events, unsigned from, GRand *random) {
    for (unsigned i = from + 1; i < events->len; i++) {
        int other = g_rand_int_range(random, (int)from, (int)i + 1);
        void *event = events->pdata[i];
        events->pdata[i] = events->pdata[other];
        events->pdata[other] = event;
    }
}

static unsigned count_start_up(const GPtrArray *events, const ScenarioRun *run) {
    int64_t end_us = run->options.epoch_us + run->sim->fault_us;
    unsigned count = 0;
    while (count < events->len && ((const Fd__Event *)events->pdata[count])->time_us < end_us)
        count++;
    return count;
}

// Most verdicts fall after `start_up`, where the waits are, and some follow each other within a few events.
static void feed(KeptJob *kept, const GPtrArray *events, unsigned start_up, int verdicts, GRand *random,
                 const char *what) {
    int64_t now_us = 1;
    bool follows = false;
    for (unsigned i = 0; i < events->len; i++) {
        const Fd__Event *event = events->pdata[i];
        kept_job_add(kept, event);
        now_us = MAX(now_us, event->time_us);
        double chance = follows ? 0.3 : i < start_up ? 1.0 / start_up : verdicts / 2.0 / (events->len - start_up);
        if (g_rand_double(random) < chance || i + 1 == events->len) {
            kept_job_diagnose(kept, now_us, what);
            follows = !follows;
        }
    }
}

typedef enum { IN_ORDER, FAILURE_SHUFFLED, ALL_SHUFFLED } ArrivalOrder;

// KEPT_SEED draws other options, orders and moments.
static GRand *random_for(int salt) {
    return g_rand_new_with_seed((guint32)(salt + 10000 * atoi(g_getenv("KEPT_SEED") ?: "0")));
}

static void feed_each_scenario(ArrivalOrder order) {
    g_autoptr(GPtrArray) scenarios = chosen_scenarios();
    EACH (SimScenario, scenario, scenarios) {
        g_autoptr(GRand) random = random_for(100 * order + scenario->number);
        g_auto(ScenarioRun) run = scenario_run_new(scenario, small_options(scenario, random));
        // Without a server's logs, waits lead to devices that are no part of the topology.
        EvidenceOptions evidence = {EVIDENCE_LIVE,
                                    .unheard = g_rand_int_range(random, 0, 3) ? NULL : run.sim->servers->pdata[1]};
        g_autoptr(GPtrArray) events = events_of(&run, &evidence);
        unsigned start_up = order == ALL_SHUFFLED ? 0 : count_start_up(events, &run);
        if (order != IN_ORDER)
            shuffle(events, start_up, random);
        g_auto(KeptJob) kept = kept_job_new(built_in_catalog());
        g_autofree char *what = scenario_run_describe(&run, &evidence);
        feed(&kept, events, start_up, order == ALL_SHUFFLED ? VERDICTS / 2 : VERDICTS, random, what);
        kept_job_diagnose(&kept, 0, what);
    }
}

Test(kept_jobs, with_events_in_order) {
    feed_each_scenario(IN_ORDER);
}

Test(kept_jobs, with_the_failure_shuffled) {
    feed_each_scenario(FAILURE_SHUFFLED);
}

Test(kept_jobs, with_all_events_shuffled) {
    feed_each_scenario(ALL_SHUFFLED);
}

// Each play of the simulator draws from the same pids, and only an agent's keys hold the time of a process's start.
static void make_keys_unique(GPtrArray *events, unsigned attempt) {
    EACH (Fd__Event, event, events) {
        if (!*event->process)
            continue;
        g_autofree char *shared = event->process;
        event->process = g_strdup_printf("%s-%u", shared, attempt);
    }
}

// Scenarios played hours apart on the same servers are the attempts of one job.
Test(kept_jobs, through_restarts_that_leave_memory) {
    g_autoptr(GPtrArray) scenarios = chosen_scenarios();
    g_autoptr(GRand) random = random_for(0);
    shuffle(scenarios, 0, random);
    unsigned left = 0;
    for (unsigned first = 0; first < scenarios->len; first += ATTEMPTS) {
        g_auto(KeptJob) kept = kept_job_new(built_in_catalog());
        g_autoptr(GString) what = g_string_new(NULL);
        for (unsigned i = 0; i < ATTEMPTS; i++) {
            const SimScenario *scenario = scenarios->pdata[(first + i) % scenarios->len];
            SimOptions options = small_options(scenario, random);
            options.epoch_us += i * ATTEMPT_US;
            g_auto(ScenarioRun) run = scenario_run_new(scenario, options);
            EvidenceOptions evidence = {EVIDENCE_LIVE};
            g_autoptr(GPtrArray) events = events_of(&run, &evidence);
            make_keys_unique(events, i);
            g_autofree char *description = scenario_run_describe(&run, &evidence);
            g_string_append_printf(what, "\n%s", description);
            feed(&kept, events, count_start_up(events, &run), 2, random, what->str);
            const Report *report = kept_job_diagnose(&kept, options.epoch_us + ATTEMPT_US, what->str);
            g_autoptr(Report) replaced = job_ended_attempt(kept.job, report->attempt - 1);
            left += report->attempt > 1 && !replaced;
        }
    }
    cr_expect(g_getenv("SCENARIOS") || left > scenarios->len / 3, "only %u attempts left memory", left);
}
