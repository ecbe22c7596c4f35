#include <criterion/criterion.h>

#include "aggregator/alert/review.h"
#include "common/each.h"

static Incidents *incidents;
static int64_t now_us = 1800000000 * US_PER_S;
static ReviewedAttempt attempt = {"job", 1, 1, .watched = true};
static bool node_shows_it;
static GString *told;
static GPtrArray *ids;

static bool persists(G_GNUC_UNUSED const AlertFinding *finding, G_GNUC_UNUSED void *user) {
    return node_shows_it;
}

// "A+n/1" is the first incident firing for device 1 of node n, and "A-cleared" its resolution.
static void changed(const Incident *incident, bool tell, G_GNUC_UNUSED void *user) {
    unsigned index = ids->len;
    if (!g_ptr_array_find_with_equal_func(ids, incident->id, g_str_equal, &index))
        g_ptr_array_add(ids, g_strdup(incident->id));
    if (!tell)
        return;
    g_string_append_printf(told, "%s%c%c%s", told->len ? " " : "", 'A' + index, incident->resolved_us ? '-' : '+',
                           incident->resolved_us ? incident->resolution : "");
    EACH_IN_ARRAY (const Place, culprit, incident->finding->culprits)
        g_string_append(told, incident->resolved_us ? "" : culprit->name);
}

static void set_up(void) {
    incidents = incidents_new((IncidentHooks){persists, changed, NULL});
    told = g_string_new(NULL);
    ids = g_ptr_array_new_with_free_func(g_free);
}

static void tear_down(void) {
    incidents_free(incidents);
    g_string_free(told, TRUE);
    g_ptr_array_unref(ids);
}

TestSuite(incidents, .init = set_up, .fini = tear_down);

static int64_t since_us = 1800000000 * US_PER_S;

// Findings apart by spaces: "n/1" blames a device and "n" its server. "?" after one is suspected, and "~" tentative.
// With "!" it blames the hardware.
static GPtrArray *findings(const char *spec) {
    GPtrArray *list = g_ptr_array_new_with_free_func((GDestroyNotify)alert_finding_unref);
    g_auto(GStrv) words = g_strsplit(spec, " ", 0);
    for (char **word = words; *word; word++) {
        g_autofree char *name = g_strndup(*word, strcspn(*word, "?~!")), *node = g_strndup(name, 1);
        g_autoptr(cJSON) json = cJSON_CreateObject();
        cJSON_AddStringToObject(json, "verdict", strchr(*word, '?') ? "suspected" : "confirmed");
        cJSON_AddStringToObject(json, "blame", strchr(*word, '!') ? "device" : "job");
        cJSON *place = json_append_object(cJSON_AddArrayToObject(json, "places"));
        cJSON_AddStringToObject(place, "name", name);
        cJSON_AddStringToObject(place, "node", node);
        cJSON_AddNumberToObject(place, "device", name[1] ? name[2] - '0' : -1);
        AlertFinding *finding = alert_finding_read(json);
        finding->tentative = strchr(*word, '~');
        finding->since_us = finding->latest_us = since_us;
        g_ptr_array_add(list, finding);
    }
    return list;
}

static void pass(int seconds) {
    now_us += seconds * US_PER_S;
    incidents_update(incidents, now_us);
}

static void job_shows(const char *spec) {
    g_autoptr(GPtrArray) list = findings(spec);
    review_faults(incidents, &attempt, list, now_us);
    pass(1);
}

static void job_ends_with(const char *spec) {
    attempt.ended_us = now_us;
    job_shows(spec);
}

static void idle_shows(const char *spec) {
    g_autoptr(GPtrArray) list = findings(spec);
    review_idle(incidents, "n", list, now_us);
    pass(1);
}

static void restart(void) {
    for (unsigned i = 0; i < incidents->all->len; i++) {
        g_autoptr(Incident) old = incidents->all->pdata[i];
        g_autofree char *packed = incident_pack(old);
        incidents->all->pdata[i] = incident_unpack(packed);
    }
}

#define EXPECT_TOLD(expected)                                                                                          \
    do {                                                                                                               \
        cr_expect_str_eq(told->str, expected, "told '%s'", told->str);                                                 \
        g_string_truncate(told, 0);                                                                                    \
    } while (0)

Test(incidents, one_id_while_the_verdict_sharpens_widens_and_moves) {
    job_shows("n/1~");
    EXPECT_TOLD("");
    const char *const course[] = {"n/1?", "n/1?", "n/1", "n", "n~", "m/4", "m/4"};
    for (size_t i = 0; i < G_N_ELEMENTS(course); i++) {
        job_shows(course[i]);
        restart();
    }
    EXPECT_TOLD("A+n/1 A+n/1 A+n A+m/4");
}

Test(incidents, independent_faults_and_attempts_have_their_own_ids) {
    job_shows("n/1");
    job_shows("m/2 n/1");
    attempt.number = 2;
    job_shows("n/1");
    EXPECT_TOLD("A+n/1 B+m/2 C+n/1");
}

Test(incidents, two_devices_that_become_their_server_are_merged) {
    job_shows("n/1 n/2");
    job_shows("n");
    EXPECT_TOLD("A+n/1 B+n/2 A+n B-merged");
}

Test(incidents, a_fault_clears_once_it_stays_away_and_a_later_one_is_new) {
    job_shows("n/1");
    job_shows("");
    job_shows("n/1");
    pass(10);
    EXPECT_TOLD("A+n/1");
    job_shows("");
    pass(3);
    job_shows("n/1");
    EXPECT_TOLD("A-cleared A+n/1");
    job_shows("");
    pass(3);
    since_us = now_us;
    job_shows("n/1");
    EXPECT_TOLD("A-cleared B+n/1");
}

Test(incidents, an_ended_job_is_held_and_neither_late_evidence_nor_its_restart_reopens_it) {
    job_ends_with("n/1");
    pass(890);
    EXPECT_TOLD("A+n/1");
    pass(10);
    restart();
    job_shows("m/2");
    pass(1000);
    job_shows("m/2");
    EXPECT_TOLD("A-job-ended");

    attempt.number = 2;
    job_ends_with("n/1");
    incident_acknowledge(incidents->all->pdata[0], "ann", now_us);
    pass(1);
    attempt.ended_us = 0;
    job_shows("n/1");
    EXPECT_TOLD("B+n/1 B+n/1 B-job-ended");
}

Test(incidents, a_device_keeps_its_alert_from_idleness_through_a_job_and_back) {
    idle_shows("n/1");
    idle_shows("");
    job_shows("n/1");
    idle_shows("n/1");
    job_ends_with("n/1");
    idle_shows("n/1");
    restart();
    pass(5000);
    EXPECT_TOLD("A+n/1 A+n/1 A+n/1");
    idle_shows("");
    pass(3);
    EXPECT_TOLD("A-cleared");
}

Test(incidents, an_ended_job_does_not_hide_a_later_fault_of_its_device) {
    job_ends_with("n/1");
    since_us = now_us;
    idle_shows("n/1");
    EXPECT_TOLD("A+n/1 B+n/1");
}

Test(incidents, an_error_of_the_job_does_not_hide_a_fault_of_its_device) {
    job_ends_with("n/1");
    idle_shows("n/1!");
    EXPECT_TOLD("A+n/1 B+n/1");
}

Test(incidents, what_the_node_still_shows_is_neither_resolved_nor_moved) {
    node_shows_it = true;
    job_shows("n");
    job_shows("m/2");
    job_ends_with("m/2");
    pass(5000);
    EXPECT_TOLD("A+n B+m/2 B+m/2");
    node_shows_it = false;
    pass(1);
    EXPECT_TOLD("A-cleared B-cleared");
}

Test(incidents, old_evidence_counts_only_for_processes_that_an_agent_saw) {
    since_us -= US_PER_S * 3 * 24 * 3600;
    attempt.watched = false;
    job_shows("n/1");
    EXPECT_TOLD("");
    attempt.watched = true;
    job_shows("n/1");
    EXPECT_TOLD("A+n/1");
}

Test(incidents, an_acknowledgement_lasts_until_the_blame_moves) {
    job_shows("n/1?");
    Incident *incident = incidents->all->pdata[0];
    incident_acknowledge(incident, "ann", now_us);
    job_shows("n/1");
    cr_expect_str_eq(incident->acknowledged_by, "ann");
    job_shows("m/1");
    cr_expect_eq(incident->acknowledged_us, 0);
}

Test(incidents, a_silence_holds_news_back_but_not_the_end_of_what_was_told) {
    job_shows("n/1?");
    g_array_append_vals(incidents->silences, (&(Silence){SILENCE_NODE, g_strdup("n"), now_us + 60 * US_PER_S}), 1);
    job_shows("n/1 n/2 n/3 m/1");
    job_shows("n/3 m/1");
    pass(3);
    EXPECT_TOLD("A+n/1 D+m/1 A-cleared");
    pass(60);
    EXPECT_TOLD("C+n/3");
}

Test(incidents, a_new_blame_or_owner_is_news) {
    job_shows("n/1");
    job_shows("n/1!");
    attempt.owner = "team-a";
    job_shows("n/1!");
    restart();
    job_shows("n/1!");
    EXPECT_TOLD("A+n/1 A+n/1 A+n/1");
}

Test(incidents, a_recovery_resolves_a_fault_of_the_job_but_none_of_the_hardware) {
    job_ends_with("n/1 n/2! n/3");
    idle_shows("n/3");
    review_recovery(incidents, &attempt, true, now_us);
    restart();
    pass(3);
    EXPECT_TOLD("A+n/1 B+n/2 C+n/3 A-recovered");
    pass(900);
    EXPECT_TOLD("B-job-ended");
}

Test(incidents, a_recovery_that_late_evidence_takes_back_resolves_nothing) {
    job_ends_with("n/1");
    review_recovery(incidents, &attempt, true, now_us);
    pass(1);
    review_recovery(incidents, &attempt, false, now_us);
    pass(60);
    EXPECT_TOLD("A+n/1");
}

Test(incidents, the_final_report_corrects_one_culprit_and_withdraws_another) {
    job_shows("n/1 n/2");
    job_ends_with("m/4");
    pass(3);
    EXPECT_TOLD("A+n/1 B+n/2 A+m/4 B-cleared");
}

Test(incidents, a_finding_that_returns_to_the_final_report_fires_again) {
    job_ends_with("n/1");
    job_shows("");
    job_shows("n/1");
    pass(10);
    EXPECT_TOLD("A+n/1");
    job_shows("");
    pass(3);
    restart();
    job_shows("n/1");
    pass(10);
    EXPECT_TOLD("A-cleared A+n/1");
}

Test(incidents, a_dropped_culprit_does_not_fire_on_behind_a_tentative_finding_elsewhere) {
    job_shows("n/1");
    for (int second = 0; second < 40; second++)
        job_shows("m/2~");
    EXPECT_TOLD("A+n/1 A-cleared");
    job_shows("m/2");
    EXPECT_TOLD("B+m/2");
}

Test(incidents, the_final_report_reaches_an_incident_of_an_attempt_that_turned_out_to_be_none) {
    attempt.number = 2;
    job_shows("n/1");
    attempt.number = 1;
    job_ends_with("");
    pass(3);
    EXPECT_TOLD("A+n/1 A-cleared");
}

Test(incidents, slowness_is_one_warning_of_each_kind_while_it_lasts) {
    g_autoptr(SlowFindings) slow = slow_findings_new();
    for (int device = 0; device < 2; device++) {
        SlowFinding *finding = slow_finding_new(SLOW_CLOCK, "n", device);
        finding->summary = "slowed";
        finding->lasting = true;
        g_ptr_array_add(slow->findings, finding);
    }
    for (unsigned recovered = 0; recovered <= slow->findings->len; recovered++) {
        if (recovered)
            ((SlowFinding *)slow->findings->pdata[recovered - 1])->lasting = false;
        g_autoptr(GPtrArray) list = alert_findings_of_slowness(NULL, slow);
        review_slowness(incidents, &attempt, list, now_us);
        job_shows("");
        pass(10);
    }
    EXPECT_TOLD("A+n device-0n device-1 A+n device-1 A-cleared");
}
