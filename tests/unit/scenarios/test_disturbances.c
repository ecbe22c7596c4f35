// Evidence as it really comes: rotated, damaged, and with parts missing.
#include "tests/sim/answer.h"
#include "tests/unit/scenarios/scenario_run.h"

// Plays each scenario once with random options, and examines it live or as collected logs in turn.
static void examine_all(unsigned seed, EvidenceOptions evidence) {
    g_autoptr(GPtrArray) scenarios = chosen_scenarios();
    EACH (SimScenario, scenario, scenarios) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed + scenario->number);
        g_auto(ScenarioRun) run = scenario_run_new(scenario, random_options_and_layout(random));
        evidence.mode = scenario->number % 2 == seed / 100 % 2 ? EVIDENCE_LIVE : EVIDENCE_COLLECTED;
        expect_planted_answers(&run, &evidence);
    }
}

Test(disturbances, rotation_in_the_middle_of_every_block) {
    examine_all(100, (EvidenceOptions){.files.rotate_bytes = 800});
}

// After every third record: a line with no header, and a copy of the record cut short.
static void add_broken_lines(const SimRank *rank, GPtrArray *files) {
    g_autoptr(GRand) random = g_rand_new_with_seed(MAX(rank->rank, 0));
    EACH (SimFile, file, files) {
        g_auto(GStrv) records = g_strsplit(file->text->str, "\n", -1);
        g_string_truncate(file->text, 0);
        for (char **record = records; **record; record++) {
            g_string_append_printf(file->text, "%s\n", *record);
            if (g_rand_int_range(random, 0, 3) == 0)
                g_string_append_printf(file->text, "        Solution: see rank[, device[\n%.*s\n",
                                       g_rand_int_range(random, 1, 45), *record);
        }
        g_string_truncate(file->text, file->text->len - 1);
    }
}

Test(disturbances, cut_and_headerless_lines_and_no_last_newline) {
    examine_all(200, (EvidenceOptions){.damage = add_broken_lines});
}

// Scenarios in which the culprit's name does not rest on the others' identities.
static const char *const MID_JOB_FAULTS[] = {"rank-killed",   "host-hang", "host-hang-without-heartbeat",
                                             "ai-core-fault", "port-down", "wrong-operator"};

// The culprit is on worker-0, and `disturb` spoils what comes from worker-3.
static void examine_mid_job_faults(void (*disturb)(const Sim *sim, EvidenceOptions *evidence)) {
    for (unsigned i = 0; i < 2 * G_N_ELEMENTS(MID_JOB_FAULTS); i++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(300 + i);
        SimOptions options = random_options_and_layout(random);
        options.culprit = 5;
        options.launcher_kills = false;
        g_auto(ScenarioRun) run = scenario_run_new(sim_scenario_find(MID_JOB_FAULTS[i / 2]), options);
        EvidenceOptions evidence = {i % 2 ? EVIDENCE_LIVE : EVIDENCE_COLLECTED};
        disturb(run.sim, &evidence);
        expect_planted_answers(&run, &evidence);
    }
}

static void delete_identity_lines(const SimRank *rank, GPtrArray *files) {
    for (unsigned i = files->len; rank->server->index == 3 && i-- > 0;) {
        const SimFile *file = files->pdata[i];
        if (file->log == SIM_RUN_LOG && (strstr(file->text->str, "rank[") || strstr(file->text->str, "Key Info")))
            g_ptr_array_remove_index(files, i);
    }
}

// The filler makes the run log rotate between init and the fault.
static void delete_first_run_files(const Sim *sim, EvidenceOptions *evidence) {
    evidence->files = (SimFileOptions){.rotate_bytes = 10000, .filler_bytes = 10000};
    evidence->damage = delete_identity_lines;
}

Test(disturbances, identity_files_of_a_bystander_server_already_deleted) {
    examine_mid_job_faults(delete_first_run_files);
}

static void remove_agent(const Sim *sim, EvidenceOptions *evidence) {
    evidence->unheard = sim->servers->pdata[3];
}

Test(disturbances, a_bystander_server_has_no_agent) {
    examine_mid_job_faults(remove_agent);
}

static void start_agents_late(const Sim *sim, EvidenceOptions *evidence) {
    evidence->mode = EVIDENCE_LIVE;
    evidence->agents_late = true;
    evidence->feed = FEED_RESTARTED;
}

Test(disturbances, agents_start_late_and_restart) {
    examine_mid_job_faults(start_agents_late);
}

Test(disturbances, a_server_lost_with_its_logs_is_named_by_its_address) {
    for (SimDialect dialect = SIM_G2; dialect <= SIM_G3; dialect++) {
        SimOptions options = sim_default_options();
        options.dialect = dialect;
        options.culprit = 16;
        g_auto(ScenarioRun) run = scenario_run_new(sim_scenario_find("server-loses-power"), options);
        const SimServer *lost = run.sim->servers->pdata[2];
        SimAnswer *answer = run.sim->answers->pdata[0];
        answer->culprits = lost->address;
        g_array_set_size(answer->verdicts, 0);
        sim_may_also_say(answer, "heartbeat-lost investigate");
        expect_planted_answers(&run, &(EvidenceOptions){EVIDENCE_COLLECTED, .unheard = lost});
    }
}
