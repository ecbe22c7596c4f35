// Alerts over the whole course of simulated jobs.
#include <signal.h>
#include <stdio.h>

#include "tests/sim/heartbeat.h"
#include "tests/sim/network.h"
#include "tests/sim/scenarios.h"
#include "tests/sim/startup.h"
#include "tests/unit/scenarios/playback.h"
#include "tests/unit/scenarios/scenario_run.h"

enum { USUAL_JOBS = 24 };

static void play_cancelled(Sim *sim) {
    SimRun *run = sim_training_job(sim);
    sim_cancel(run, run->fault_us);
    sim_notice_ends(run, run->fault_us);
}

// The scheduler takes seconds to reach every server.
static void play_cancelled_server_by_server(Sim *sim) {
    SimRun *run = sim_training_job(sim);
    int64_t gap_us = sim_between_us(run, 0, 2);
    EACH (SimRank, rank, run->ranks)
        sim_kill(rank, run->fault_us + rank->server->index * gap_us + sim_between_us(run, 0, 0.1), SIGTERM);
    sim_notice_ends(run, run->fault_us);
}

static void end_cleanly_at(SimRun *run, int64_t at_us) {
    EACH (SimRank, rank, run->ranks)
        sim_shut_down(rank, at_us + sim_between_us(run, 0, 3), 0);
    sim_notice_ends(run, at_us);
}

static void play_recovered_retry(Sim *sim) {
    sim->options.devices = 16;
    sim->options.awaited_ranks = true;
    SimRun *run = sim_training_job(sim);
    end_cleanly_at(run, sim_retry_succeeds(sim_culprit(run), run->fault_us) + sim_delay_us(run, 120));
}

static void play_port_flap(Sim *sim) {
    SimRun *run = sim_training_job(sim);
    sim_set_port(sim_culprit(run), run->fault_us, false);
    sim_set_port(sim_culprit(run), run->fault_us + sim_between_us(run, 0.5, 4), true);
    end_cleanly_at(run, run->fault_us + sim_delay_us(run, 60));
}

static const struct {
    SimScenario scenario;
    PlaybackMode mode;
} NOISE[] = {
    {{.name = "clean end", play_clean_end}},
    {{.name = "checkpoint pause", play_harmless_noise}},
    {{.name = "cancellation", play_cancelled}},
    {{.name = "slow cancellation", play_cancelled_server_by_server}},
    {{.name = "recovered retry", play_recovered_retry}},
    {{.name = "port flap", play_port_flap}},
    {{.name = "replayed logs", play_ai_core_fault}, PLAYBACK_REPLAYED},
    {{.name = "old logs", play_chip_failure}, PLAYBACK_STALE},
};

static char *describe(const GPtrArray *messages) {
    GString *text = g_string_new(NULL);
    EACH (const Incident, message, messages)
        g_string_append_printf(text, "\n  %s %s %s: %s", walltime_format_seconds(message->updated_us).text, message->id,
                               message->resolution ? message->resolution : "firing", message->finding->summary);
    return g_string_free(text, FALSE);
}

// HEALTHY_JOBS sets how many.
Test(alerts, healthy_jobs_raise_none) {
    int64_t jobs = span_int(span_of(g_getenv("HEALTHY_JOBS") ?: ""), USUAL_JOBS);
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    int alerted = 0;
    for (int64_t i = 0; i < jobs; i++) {
        size_t kind = i % G_N_ELEMENTS(NOISE);
        SimOptions options = random_options(random);
        options.servers = g_rand_int_range(random, 2, 5);
        options.warm_up_s = 30;
        g_auto(ScenarioRun) run = scenario_run_new(&NOISE[kind].scenario, options);
        g_autoptr(GPtrArray) messages = playback_messages(run.sim, NOISE[kind].mode);
        g_autofree char *text = describe(messages);
        cr_expect_eq(messages->len, 0, "%s, seed %u:%s", run.scenario->name, options.seed, text);
        alerted += messages->len > 0;
    }
    if (g_getenv("HEALTHY_JOBS"))
        printf("%d of %d healthy jobs raised an alert\n", alerted, (int)jobs);
}

// The last message of each incident.
static GHashTable *outcomes(const GPtrArray *messages) {
    GHashTable *by_id = g_hash_table_new(g_str_hash, g_str_equal);
    EACH (Incident, message, messages)
        g_hash_table_insert(by_id, message->id, message);
    return by_id;
}

static void expect_alerts(const SimAnswer *answer, const GPtrArray *messages, const char *context) {
    g_autoptr(GHashTable) by_id = outcomes(messages);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    int incidents = 0;
    EACH (const Incident, message, messages) {
        if (g_hash_table_lookup(by_id, message->id) != message || g_strcmp0(message->job, answer->job) != 0 ||
            message->attempt != answer->attempt)
            continue;
        incidents++;
        EACH_IN_ARRAY (const Place, culprit, message->finding->culprits)
            if (g_strcmp0(message->resolution, "cleared") != 0)
                g_ptr_array_add(names, (void *)culprit->name);
        incidents -= answer->noted && g_strcmp0(message->resolution, "cleared") == 0;
    }
    g_autofree char *blamed = sim_name_set(names);
    cr_expect_str_eq(blamed, answer->culprits, "planted '%s': %s", answer->culprits, context);
    cr_expect_eq(incidents, answer->outcome == SIM_DEADLOCK ? 1 : answer->findings, "%d incidents: %s", incidents,
                 context);
}

Test(alerts, each_planted_fault_is_one_incident_that_ends_up_naming_it) {
    g_autoptr(GPtrArray) scenarios = chosen_scenarios();
    g_autoptr(GRand) random = g_rand_new_with_seed(2);
    EACH (const SimScenario, scenario, scenarios) {
        SimOptions options = random_options(random);
        options.warm_up_s = 30;
        options.exec_timeout_s = 120;
        g_auto(ScenarioRun) run = scenario_run_new(scenario, options);
        g_autoptr(GPtrArray) messages = playback_messages(run.sim, PLAYBACK_LIVE);
        g_autofree char *arguments = scenario_run_describe(&run, &(EvidenceOptions){EVIDENCE_LIVE}),
                        *told = describe(messages);
        g_autofree char *context = g_strconcat(arguments, told, NULL);
        EACH (const SimAnswer, answer, run.sim->answers)
            expect_alerts(answer, messages, context);
    }
}
