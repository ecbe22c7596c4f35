#include "aggregator/alert/alertmanager.h"

#include "aggregator/alert/alert_finding.h"
#include "aggregator/report/alert_text.h"
#include "aggregator/report/finding_text.h"
#include "common/event_json.h"
#include "common/walltime.h"

#define ALERTS_PATH "/api/v2/alerts"
// An alert resolves by itself if the aggregator is gone for good, but not over an upgrade or an outage.
#define VALID_US (US_PER_S * 3600)
#define TEST_VALID_US (US_PER_S * 600)
// Alertmanager ignores an end that is still to come by its own clock, which may be behind ours.
#define CLOCK_MARGIN_US (US_PER_S * 10)

enum { FINDING_LENGTH = 8, LISTED_RANGES = 32 };

static char *alerts_url(const char *base) {
    if (strstr(base, ALERTS_PATH))
        return g_strdup(base);
    return g_strconcat(base, g_str_has_suffix(base, "/") ? &ALERTS_PATH[1] : ALERTS_PATH, NULL);
}

// Those that the alert has, as text. `keys` ends with NULL.
static void copy_members(cJSON *into, const cJSON *alert, const char *const *keys) {
    for (; *keys; keys++) {
        const cJSON *value = json_get(alert, *keys);
        g_autofree char *number = cJSON_IsNumber(value) ? cJSON_PrintUnformatted(value) : NULL;
        const char *text = json_string(alert, *keys, number);
        if (text && *text)
            cJSON_AddStringToObject(into, *keys, text);
    }
}

bool alertmanager_has_old_labels(const cJSON *alert) {
    return !json_get(alert, "blame");
}

static void add_nodes(cJSON *identity, const cJSON *alert) {
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    const cJSON *places = json_get(alert, "places"), *place;
    cJSON_ArrayForEach (place, places) {
        const char *node = json_string(place, "node", NULL);
        if (node && !g_ptr_array_find_with_equal_func(nodes, node, g_str_equal, NULL))
            g_ptr_array_add(nodes, (void *)node);
    }
    json_add_strings(identity, "node", nodes);
}

// Stands for what is too long for a label. It covers the nodes, so no two identities share an alert.
static void add_finding(cJSON *identity, const cJSON *alert) {
    g_autofree char *devices = alert_devices(alert), *nodes = cJSON_PrintUnformatted(json_get(identity, "node"));
    g_autofree char *text =
        g_strdup_printf("%s\n%s\n%d\n%s\n%s", json_string(alert, "reason", ""), json_string(alert, "code", ""),
                        (int)json_int(alert, "rank", -1), devices, nodes);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1);
    digest[FINDING_LENGTH] = '\0';
    cJSON_AddStringToObject(identity, "finding", digest);
}

static const char *alert_name(const cJSON *alert) {
    if (g_str_equal(json_string(alert, "severity", ""), "info"))
        return "FaultdTest";
    return g_str_equal(json_string(alert, "reason", ""), REASON_SLOW) ? "FaultdSlowJob" : "FaultdFault";
}

static cJSON *identity_of(const Message *message) {
    const cJSON *alert = message_alert(message);
    int held = cJSON_GetArraySize(message->held);
    if (held && cJSON_IsTrue(json_get(alert, ALERT_HELD_BACK)))
        return cJSON_Duplicate(cJSON_GetArrayItem(message->held, held - 1), true);
    cJSON *identity = cJSON_CreateObject();
    cJSON_AddStringToObject(identity, "alertname", alert_name(alert));
    cJSON_AddStringToObject(identity, "severity", json_string(alert, "severity", ""));
    cJSON_AddStringToObject(identity, "incident", json_string(alert, "id", ""));
    if (alertmanager_has_old_labels(alert))
        return identity;
    copy_members(identity, alert,
                 (const char *const[]){"job", "job_name", "owner", "blame", "verdict", "action", NULL});
    add_nodes(identity, alert);
    add_finding(identity, alert);
    return identity;
}

cJSON *alertmanager_held_after(const Message *message, bool taken) {
    cJSON *after = cJSON_CreateArray();
    g_autoptr(cJSON) firing = json_utc(message_alert(message), "resolved") ? NULL : identity_of(message);
    const cJSON *identity;
    cJSON_ArrayForEach (identity, message->held)
        if (!taken && !cJSON_Compare(identity, firing, true))
            cJSON_AddItemToArray(after, cJSON_Duplicate(identity, true));
    if (firing)
        cJSON_AddItemToArray(after, g_steal_pointer(&firing));
    return after;
}

// Takes the text over, and leaves an empty one out.
static void add_annotation(cJSON *annotations, const char *key, char *text) {
    if (*text)
        cJSON_AddStringToObject(annotations, key, text);
    g_free(text);
}

static cJSON *annotations_of(const cJSON *alert) {
    Language language = alert_language(alert);
    cJSON *annotations = cJSON_CreateObject();
    copy_members(annotations, alert,
                 (const char *const[]){"job", "job_name", "owner", "verdict", "action", "advice", "reason", "code",
                                       "blame", "rank", "pid", "evidence_file", "report_url", "acknowledged_by",
                                       "resolution", NULL});
    bool is_merged = g_str_equal(json_string(alert, "resolution", ""), "merged");
    g_autofree char *summary =
        g_strconcat(is_merged ? translate(language, N_("Not over, but merged into another alert: ")) : "",
                    json_string(alert, "summary", ""), NULL);
    g_autofree char *devices = listed_names_text(json_get(alert, "devices"), LISTED_RANGES, language);
    cJSON_AddStringToObject(annotations, "summary", summary);
    cJSON_AddStringToObject(annotations, "devices", devices);
    add_annotation(annotations, "evidence", alert_evidence(alert));
    add_annotation(annotations, "impact", impact_text(json_get(alert, "impact"), language));
    add_annotation(annotations, "history", history_text(json_get(alert, "history"), language));
    return annotations;
}

// A receiver gets a replaced alert alone if the new one is not routed to it, or if it groups by a label that changed.
// Receivers show these under the word "resolved", so they say first that it is not.
static cJSON *annotations_of_superseded(const cJSON *alert) {
    cJSON *annotations = cJSON_CreateObject();
    copy_members(annotations, alert, (const char *const[]){"job", "job_name", "owner", "report_url", NULL});
    g_autofree char *summary =
        g_strconcat(translate(alert_language(alert), N_("Not over, but replaced by a newer verdict: ")),
                    json_string(alert, "summary", ""), NULL);
    cJSON_AddStringToObject(annotations, "summary", summary);
    cJSON_AddStringToObject(annotations, "resolution", "superseded");
    return annotations;
}

static void add_alerts(cJSON *body, const cJSON *alert, const cJSON *identity, const cJSON *annotations,
                       int64_t ends_us) {
    const cJSON *nodes = json_get(identity, "node");
    int64_t opened_us = json_utc(alert, "opened");
    for (int i = 0; i < MAX(cJSON_GetArraySize(nodes), 1); i++) {
        cJSON *item = json_append_object(body), *labels = cJSON_AddObjectToObject(item, "labels");
        const cJSON *label;
        cJSON_ArrayForEach (label, identity) {
            const char *value = cJSON_GetStringValue(label == nodes ? cJSON_GetArrayItem(nodes, i) : label);
            if (value)
                cJSON_AddStringToObject(labels, label->string, value);
        }
        cJSON_AddItemToObject(item, "annotations", cJSON_Duplicate(annotations, true));
        cJSON_AddStringToObject(item, "generatorURL", json_string(alert, "url", ""));
        json_add_utc(item, "startsAt", opened_us);
        json_add_utc(item, "endsAt", MAX(opened_us, ends_us));
    }
}

// What fires comes first, so that the incident's group is never left with nothing firing.
Post compose_alertmanager(const Sink *sink, const Message *message, int64_t now_us) {
    const cJSON *alert = message_alert(message), *identity;
    g_autoptr(cJSON) own = identity_of(message), annotations = annotations_of(alert);
    cJSON *body = cJSON_CreateArray();
    int64_t resolved_us = json_utc(alert, "resolved"), past_us = now_us - CLOCK_MARGIN_US;
    if (resolved_us) {
        cJSON_ArrayForEach (identity, message->held)
            add_alerts(body, alert, identity, annotations, MIN(resolved_us, past_us));
        if (!cJSON_GetArraySize(body))
            add_alerts(body, alert, own, annotations, MIN(resolved_us, past_us));
    } else {
        bool is_test = g_str_equal(json_string(alert, "severity", ""), "info");
        add_alerts(body, alert, own, annotations, now_us + (is_test ? TEST_VALID_US : VALID_US));
        g_autoptr(cJSON) superseded = annotations_of_superseded(alert);
        cJSON_ArrayForEach (identity, message->held)
            if (!cJSON_Compare(identity, own, true))
                add_alerts(body, alert, identity, superseded, past_us);
    }
    return (Post){alerts_url(sink->url), body};
}
