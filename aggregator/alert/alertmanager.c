// Alertmanager's API, version 2. It knows an alert by its labels, so whatever can change is an annotation.
#include "aggregator/alert/formats.h"
#include "common/event_json.h"
#include "common/walltime.h"

#define ALERTS_PATH "/api/v2/alerts"
// It resolves by itself if the aggregator is gone for good, but not over a restart.
#define VALID_US (US_PER_S * SINK_REMINDER_S * 10)

static char *alerts_url(const char *base) {
    if (strstr(base, ALERTS_PATH))
        return g_strdup(base);
    return g_strconcat(base, g_str_has_suffix(base, "/") ? &ALERTS_PATH[1] : ALERTS_PATH, NULL);
}

static void add_annotations(cJSON *annotations, const cJSON *alert) {
    static const char *const keys[] = {"summary", "job",      "verdict",    "action",          "advice",    "reason",
                                       "code",    "evidence", "report_url", "acknowledged_by", "resolution"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        if (*json_string(alert, keys[i], ""))
            cJSON_AddStringToObject(annotations, keys[i], json_string(alert, keys[i], ""));
    g_autofree char *devices = alert_devices(alert);
    cJSON_AddStringToObject(annotations, "devices", devices);
}

Post compose_alertmanager(const Sink *sink, const cJSON *alert, int64_t now_us) {
    cJSON *body = cJSON_CreateArray(), *item = json_append_object(body);
    const char *severity = json_string(alert, "severity", "");
    cJSON *labels = cJSON_AddObjectToObject(item, "labels");
    cJSON_AddStringToObject(labels, "alertname",
                            g_str_equal(severity, "critical")  ? "FaultdFault"
                            : g_str_equal(severity, "warning") ? "FaultdSlowJob"
                                                               : "FaultdTest");
    cJSON_AddStringToObject(labels, "severity", severity);
    cJSON_AddStringToObject(labels, "incident", json_string(alert, "id", ""));
    add_annotations(cJSON_AddObjectToObject(item, "annotations"), alert);
    cJSON_AddStringToObject(item, "generatorURL", json_string(alert, "url", ""));
    int64_t resolved_us = json_utc(alert, "resolved"), ends_us = resolved_us ? resolved_us : now_us + VALID_US;
    json_add_utc(item, "startsAt", MIN(json_utc(alert, "opened"), ends_us));
    json_add_utc(item, "endsAt", ends_us);
    return (Post){alerts_url(sink->url), body};
}
