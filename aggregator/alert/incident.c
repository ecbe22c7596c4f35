#include "aggregator/alert/incident.h"

#include "aggregator/store/jobs.h"
#include "common/each.h"
#include "common/event_json.h"

const char *const silence_scope_names[SILENCE_SCOPES] = {"alert", "job", "node"};

void incident_free(Incident *incident) {
    alert_finding_unref(incident->finding);
    g_free(incident->id);
    g_free(incident->job);
    g_free(incident->job_name);
    g_free(incident->owner);
    g_free(incident->resolution);
    g_free(incident->acknowledged_by);
    g_free(incident);
}

static cJSON *write_facts(const Incident *incident) {
    cJSON *json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "id", incident->id);
    cJSON_AddStringToObject(json, "status", incident->resolved_us ? "resolved" : "firing");
    cJSON_AddStringToObject(json, "severity", alert_finding_is_critical(incident->finding) ? "critical" : "warning");
    json_add_text(json, "job", incident->job);
    json_add_text(json, "job_name", incident->job_name);
    json_add_text(json, "owner", incident->owner);
    cJSON_AddItemToObject(json, "attempt", incident->job ? cJSON_CreateNumber(incident->attempt) : cJSON_CreateNull());
    alert_finding_write(incident->finding, json);
    cJSON_AddNumberToObject(json, "revision", incident->revision);
    json_add_utc(json, "opened", incident->opened_us);
    json_add_utc(json, "updated", incident->updated_us);
    json_add_utc(json, "job_ended", incident->ended_us);
    json_add_utc(json, "resolved", incident->resolved_us);
    json_add_text(json, "resolution", incident->resolution);
    json_add_utc(json, "acknowledged", incident->acknowledged_us);
    json_add_text(json, "acknowledged_by", incident->acknowledged_by);
    return json;
}

// The id that stays with this run; NULL if the incident has no job.
static char *run_id(const Incident *incident) {
    return g_strconcat(incident->job, incident->is_first_run ? RUN_MARK "1" : "", NULL);
}

static char *job_in_url(const Incident *incident) {
    g_autofree char *id = run_id(incident);
    return g_uri_escape_string(id, NULL, FALSE);
}

static char *page_url(const Incident *incident, const char *public_url) {
    GString *url = g_string_new(public_url);
    const Place *first =
        incident->finding->culprits->len ? &g_array_index(incident->finding->culprits, Place, 0) : NULL;
    g_string_append(url, "/#/");
    if (incident->job) {
        g_autofree char *job = job_in_url(incident);
        g_string_append_printf(url, "job/%s?attempt=%d", job, incident->attempt);
    } else if (first && first->node && first->device >= 0) {
        g_string_append_uri_escaped(g_string_append(url, "device/"), first->node, NULL, FALSE);
        g_string_append_printf(url, "/%d", first->device);
    } else if (first && first->node) {
        g_string_append_uri_escaped(g_string_append(url, "node/"), first->node, NULL, FALSE);
    }
    return g_string_free(url, FALSE);
}

static char *report_url(const Incident *incident, const char *public_url) {
    if (!incident->job)
        return NULL;
    g_autofree char *job = job_in_url(incident);
    return g_strdup_printf("%s/api/v1/jobs/%s/report?attempt=%d%s", public_url, job, incident->attempt,
                           alert_finding_is_advisory(incident->finding) ? "&performance=1" : "");
}

cJSON *incident_to_json(const Incident *incident, const char *public_url) {
    cJSON *json = write_facts(incident);
    g_autofree char *page = page_url(incident, public_url), *report = report_url(incident, public_url);
    json_add_text(json, "url", page);
    json_add_text(json, "report_url", report);
    return json;
}

char *incident_pack(const Incident *incident) {
    g_autoptr(cJSON) json = write_facts(incident);
    cJSON_AddNumberToObject(json, "job_key", (double)incident->job_key);
    cJSON_AddBoolToObject(json, "is_first_run", incident->is_first_run);
    json_add_utc(json, "missing", incident->missing_us);
    json_add_utc(json, "recovered", incident->recovered_us);
    cJSON_AddBoolToObject(json, "standing", incident->on_idle_device);
    cJSON_AddBoolToObject(json, "withdrawn", incident->withdrawn);
    cJSON_AddNumberToObject(json, "told_revision", incident->told_revision);
    cJSON_AddBoolToObject(json, "told_firing", incident->told_firing);
    return cJSON_PrintUnformatted(json);
}

Incident *incident_unpack(const char *text) {
    g_autoptr(cJSON) json = json_parse(span_of(text), NULL);
    if (!json_string(json, "id", NULL))
        return NULL;
    Incident *incident = g_new(Incident, 1);
    *incident = (Incident){
        .id = g_strdup(json_string(json, "id", "")),
        .job = g_strdup(json_string(json, "job", NULL)),
        .job_name = g_strdup(json_string(json, "job_name", NULL)),
        .owner = g_strdup(json_string(json, "owner", NULL)),
        .job_key = json_int(json, "job_key", 0),
        .is_first_run = cJSON_IsTrue(json_get(json, "is_first_run")),
        .attempt = (int)json_int(json, "attempt", 0),
        .finding = alert_finding_read(json),
        .revision = (int)json_int(json, "revision", 0),
        .opened_us = json_utc(json, "opened"),
        .updated_us = json_utc(json, "updated"),
        .ended_us = json_utc(json, "job_ended"),
        .missing_us = json_utc(json, "missing"),
        .recovered_us = json_utc(json, "recovered"),
        .resolved_us = json_utc(json, "resolved"),
        .acknowledged_us = json_utc(json, "acknowledged"),
        .resolution = g_strdup(json_string(json, "resolution", NULL)),
        .acknowledged_by = g_strdup(json_string(json, "acknowledged_by", NULL)),
        .on_idle_device = cJSON_IsTrue(json_get(json, "standing")),
        .withdrawn = cJSON_IsTrue(json_get(json, "withdrawn")),
        .told_revision = (int)json_int(json, "told_revision", 0),
        .told_firing = cJSON_IsTrue(json_get(json, "told_firing")),
    };
    return incident;
}

static void silence_clear(void *silence) {
    g_free(((Silence *)silence)->name);
}

GArray *silences_new(void) {
    GArray *silences = g_array_new(FALSE, FALSE, sizeof(Silence));
    g_array_set_clear_func(silences, silence_clear);
    return silences;
}

int64_t silence_end(const GArray *silences, SilenceScope scope, const char *name) {
    EACH_IN_ARRAY (const Silence, silence, silences)
        if (silence->scope == scope && g_strcmp0(silence->name, name) == 0)
            return silence->until_us;
    return 0;
}

int64_t silences_cover(const GArray *silences, const Incident *incident, int64_t now_us) {
    int64_t until_us = incident->finding->culprits->len ? INT64_MAX : 0;
    EACH_IN_ARRAY (const Place, culprit, incident->finding->culprits)
        until_us = MIN(until_us, silence_end(silences, SILENCE_NODE, culprit->node));
    until_us = MAX(until_us, silence_end(silences, SILENCE_ALERT, incident->id));
    until_us = MAX(until_us, silence_end(silences, SILENCE_JOB, incident->job));
    g_autofree char *run = run_id(incident);
    until_us = MAX(until_us, silence_end(silences, SILENCE_JOB, run));
    return until_us > now_us ? until_us : 0;
}
