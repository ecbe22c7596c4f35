// What an alert takes from a report, and when a job counts as recovered.
#include <criterion/criterion.h>

#include "aggregator/alert/job_review.h"
#include "aggregator/report/alert_text.h"
#include "tests/unit/alert/samples.h"

#define NOW_US (1800000000 * US_PER_S)
#define MINUTE_US (60 * US_PER_S)

static GPtrArray *messages; // cJSON
static Incidents *incidents;
static FleetJob job = {.record = {.key = 1, .id = "uid-1"}, .watched = true};
static Report *report;

static void changed(const Incident *incident, bool tell, G_GNUC_UNUSED void *user) {
    g_autofree char *packed = incident_pack(incident);
    g_autoptr(Incident) stored = incident_unpack(packed);
    if (tell)
        g_ptr_array_add(messages, incident_to_json(stored, ""));
}

static void set_up(void) {
    messages = g_ptr_array_new_with_free_func((GDestroyNotify)cJSON_Delete);
    incidents = incidents_new((IncidentHooks){.changed = changed});
    report = report_new();
    report->attempt = 1;
}

static void tear_down(void) {
    report_unref(report);
    incidents_free(incidents);
    g_ptr_array_unref(messages);
}

TestSuite(job_reviews, .init = set_up, .fini = tear_down);

static Finding *add_exit(void) {
    Finding *finding = POOL_NEW(report->pool, Finding);
    *finding = (Finding){"exited",
                         VERDICT_CONFIRMED,
                         ACTION_FIX_JOB,
                         .summary = "It exited with status 1.",
                         .places = pool_array(report->pool, sizeof(Place)),
                         .evidence = pool_array(report->pool, sizeof(Evidence))};
    const Place places[] = {{"n device-3", "n", 3, 0, 4242}, place_of("m", "m", -1)};
    g_array_append_vals(finding->places, places, G_N_ELEMENTS(places));
    g_ptr_array_add(report->findings, finding);
    return finding;
}

static void judge(void) {
    job_review(incidents, &job, &(Verdict){report}, NOW_US);
    incidents_update(incidents, NOW_US);
}

static void expect_members(const cJSON *alert, const char *members) {
    g_autoptr(cJSON) expected = sample_json("%s", members);
    const cJSON *member;
    cJSON_ArrayForEach (member, expected)
        cr_expect(cJSON_Compare(member, json_get(alert, member->string), true), "%s", member->string);
}

Test(job_reviews, a_finding_that_sharpens_on_the_same_device_is_sent_with_its_new_words) {
    Finding *finding = add_exit();
    judge();
    finding->reason = "raised";
    finding->blame = BLAME_JOB;
    finding->summary = "Rank 0 raised ValueError: too long.";
    g_array_append_vals(finding->evidence, (&(Evidence){.text = "ValueError: too long", .file = "/runs/out"}), 1);
    report->job_name = "llama";
    report->owner = "team-a";
    judge();
    cr_assert_eq(messages->len, 2);
    expect_members(messages->pdata[0], "{'blame': 'unknown', 'job_name': null, 'owner': null, 'evidence_file': null}");
    expect_members(messages->pdata[1],
                   "{'revision': 2, 'summary': 'Rank 0 raised ValueError: too long.', 'blame': 'job', 'rank': 0, "
                   "'pid': 4242, 'job': 'uid-1', 'job_name': 'llama', 'owner': 'team-a', 'evidence_file': '/runs/out', "
                   "'places': [{'name': 'n device-3', 'node': 'n', 'device': 3, 'rank': 0, 'pid': 4242}, "
                   "{'name': 'm', 'node': 'm', 'device': null, 'rank': null, 'pid': null}]}");
}

Test(job_reviews, a_rank_that_only_a_console_names_is_told_and_so_is_another_in_its_place) {
    Finding *finding = add_exit();
    g_array_remove_index(finding->places, 0);
    for (finding->rank = 2; finding->rank <= 3; finding->rank++)
        judge();
    cr_assert_eq(messages->len, 2);
    expect_members(messages->pdata[1], "{'rank': 3, 'pid': null, 'devices': ['m']}");
    g_autoptr(GArray) lines = alert_lines(messages->pdata[1]);
    const AlertLine *line = &g_array_index(lines, AlertLine, 3);
    cr_expect(g_str_equal(line->label, "Rank: ") && g_str_equal(line->value, "3"), "%s", line->label);
}

Test(job_reviews, a_slow_job_has_a_blame_a_name_and_an_owner) {
    g_autoptr(SlowFindings) slow = slow_findings_new();
    for (SlowKind kind = 0; kind < SLOW_KIND_COUNT; kind++) {
        SlowFinding *finding = slow_finding_new(kind, "n", -1);
        finding->summary = "slowed";
        finding->lasting = true;
        if (kind == SLOW_CPU_ONE)
            g_array_append_vals(finding->pids, &(int){77}, 1);
        g_ptr_array_add(slow->findings, finding);
    }
    g_autoptr(GPtrArray) findings = alert_findings_of_slowness(NULL, slow);
    review_slowness(incidents, &(ReviewedAttempt){"uid-1", 1, 1, .job_name = "llama", .owner = "team-a"}, findings,
                    NOW_US);
    incidents_update(incidents, NOW_US);
    for (SlowKind kind = 0; kind < SLOW_KIND_COUNT; kind++)
        cr_expect_str_neq(json_string(messages->pdata[kind], "blame", "unknown"), "unknown");
    expect_members(messages->pdata[SLOW_CLOCK], "{'blame': 'device', 'job_name': 'llama', 'owner': 'team-a'}");
    expect_members(messages->pdata[SLOW_CPU_ONE], "{'blame': 'node', 'rank': null, 'pid': 77}");
    expect_members(messages->pdata[SLOW_CONGESTION], "{'blame': 'network', 'pid': null}");
}

Test(job_reviews, an_incident_that_the_first_release_stored_loads_whole) {
    g_autoptr(cJSON) stored = sample_json(SAMPLE_OF_FIRST_RELEASE);
    g_autofree char *packed = cJSON_PrintUnformatted(stored);
    g_autoptr(Incident) incident = incident_unpack(packed);
    g_autoptr(cJSON) alert = incident_to_json(incident, "");
    expect_members(alert, "{'id': 'a', 'devices': ['n device-1'], 'action': 'drain-node', 'blame': 'unknown', "
                          "'rank': null, 'pid': null, 'owner': null, 'evidence': 'ECC', 'evidence_file': null}");
    cr_expect(incident->told_firing && alert_finding_blames_hardware(incident->finding));
}

static void add_attempt(VerdictState state, unsigned ranks, int64_t start_us, int64_t end_us) {
    g_autoptr(GPtrArray) devices = g_ptr_array_new();
    report_add_attempt(
        report, &(AttemptSummary){(int)report->attempts->len + 1, state, "", "", devices, ranks, start_us, end_us});
}

Test(job_reviews, only_a_healthy_attempt_that_ended_or_ran_for_long_enough_is_a_recovery) {
    static const struct {
        int failed_minutes, later_minutes;
        VerdictState state;
        unsigned ranks;
        JobEnd end;
        bool recovered;
    } cases[] = {
        {0, 0, VERDICT_HEALTHY, 16, JOB_EXITED, true},        {0, 0, VERDICT_HEALTHY, 8, JOB_EXITED, true},
        {0, 0, VERDICT_HEALTHY, 1, JOB_EXITED, false},        {0, 12, VERDICT_CANCELLED, 16, JOB_EXITED, false},
        {0, 12, VERDICT_UNDETERMINED, 16, JOB_EXITED, false}, {0, 12, VERDICT_SUSPECTED, 16, JOB_RUNNING, false},
        {0, 12, VERDICT_HEALTHY, 16, JOB_SILENT, false},      {0, 9, VERDICT_HEALTHY, 16, JOB_RUNNING, false},
        {0, 10, VERDICT_HEALTHY, 16, JOB_RUNNING, true},      {11, 12, VERDICT_HEALTHY, 16, JOB_RUNNING, false},
        {11, 14, VERDICT_HEALTHY, 16, JOB_RUNNING, true},     {600, 10, VERDICT_HEALTHY, 16, JOB_RUNNING, true},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        report_unref(report);
        report = report_new();
        add_attempt(VERDICT_CONFIRMED, 16, NOW_US - cases[i].failed_minutes * MINUTE_US, NOW_US);
        add_attempt(cases[i].state, cases[i].ranks, NOW_US, NOW_US);
        job.record.end = cases[i].end;
        cr_expect_eq(job_review_has_recovered(&job, report, 1, NOW_US + cases[i].later_minutes * MINUTE_US),
                     cases[i].recovered, "case %zu", i);
    }
}

Test(job_reviews, a_clean_attempt_mends_those_before_it_and_none_after) {
    const VerdictState states[] = {VERDICT_CONFIRMED, VERDICT_CONFIRMED, VERDICT_HEALTHY, VERDICT_CONFIRMED,
                                   VERDICT_HEALTHY};
    for (size_t i = 0; i < G_N_ELEMENTS(states); i++)
        add_attempt(states[i], 4, NOW_US, NOW_US);
    cr_expect(job_review_has_recovered(&job, report, 1, NOW_US) && job_review_has_recovered(&job, report, 2, NOW_US));
    cr_expect_not(job_review_has_recovered(&job, report, 4, NOW_US));
}

Test(job_reviews, an_incident_ends_with_an_attempt_that_was_replaced_during_an_outage) {
    add_exit();
    judge();
    report_unref(report);
    report = report_new();
    report->attempt = 2;
    add_attempt(VERDICT_CONFIRMED, 4, NOW_US - MINUTE_US, NOW_US);
    add_attempt(VERDICT_UNDETERMINED, 4, NOW_US + MINUTE_US, NOW_US + MINUTE_US);
    g_autoptr(GPtrArray) replaced = g_ptr_array_new();
    g_ptr_array_add(replaced, NULL);
    int64_t back_us = NOW_US + 60 * MINUTE_US;
    job_review(incidents, &job, &(Verdict){report, .replaced = replaced}, back_us);
    incidents_update(incidents, back_us);
    expect_members(messages->pdata[messages->len - 1], "{'resolution': 'job-ended', 'reason': 'exited'}");
}
