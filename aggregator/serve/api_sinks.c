// /api/v1/sinks
#include "aggregator/serve/api.h"
#include "aggregator/store/alerts.h"
#include "common/each.h"
#include "common/event_json.h"

static cJSON *add_sink(cJSON *items, const Sink *sink) {
    cJSON *item = json_append_object(items);
    cJSON_AddStringToObject(item, "name", sink->name);
    cJSON_AddStringToObject(item, "kind", sink->kind->name);
    return item;
}

static void list_sinks(Request *request, void *user) {
    const Alerts *alerts = user;
    g_autoptr(cJSON) json = cJSON_CreateObject();
    cJSON *items = cJSON_AddArrayToObject(json, "sinks");
    EACH (const Courier, courier, alerts->couriers) {
        cJSON *item = add_sink(items, courier->sink);
        cJSON_AddNumberToObject(item, "sent", (double)courier->sent);
        cJSON_AddNumberToObject(item, "queued", (double)store_count_messages(alerts->core->store, courier->sink->key));
        cJSON_AddNumberToObject(item, "dropped", (double)courier->dropped);
        json_add_text(item, "failure", courier->failure);
        int64_t until_us = store_load_sink_pause(alerts->core->store, courier->sink->key);
        json_add_utc(item, "paused_until", until_us > g_get_real_time() ? until_us : 0);
    }
    request_reply_json(request, json);
}

// A test alert on its way to every sink. It is neither stored nor tried twice.
typedef struct {
    Request *request;
    cJSON *results;
    unsigned pending;
} Trial;

typedef struct {
    Trial *trial;
    cJSON *result;
} Probe;

static void leave_trial(Trial *trial) {
    if (--trial->pending)
        return;
    request_reply_json(trial->request, trial->results);
    if (trial->request->deferred)
        request_resume(trial->request);
    cJSON_Delete(trial->results);
    g_free(trial);
}

static void on_outcome(Outcome outcome, void *user) {
    g_autofree Probe *probe = user;
    json_add_text(probe->result, "failure", outcome.failure);
    leave_trial(probe->trial);
}

static cJSON *test_alert(const Alerts *alerts) {
    int64_t now_us = g_get_real_time();
    g_autofree char *id = g_strdup_printf("test-%" G_GINT64_FORMAT, now_us / US_PER_S);
    Incident incident = {id, .claim = claim_of_test(), .revision = 1, .opened_us = now_us, .updated_us = now_us};
    cJSON *alert = incident_to_json(&incident, alerts->settings->public_url);
    cJSON_ReplaceItemInObject(alert, "severity", cJSON_CreateString("info"));
    claim_unref(incident.claim);
    return alert;
}

static void test_sinks(Request *request, void *user) {
    const Alerts *alerts = user;
    if (!alerts->poster) {
        request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE, "the aggregator is stopping");
        return;
    }
    Trial *trial = g_new(Trial, 1);
    *trial = (Trial){request, cJSON_CreateObject(), alerts->couriers->len + 1};
    cJSON *items = cJSON_AddArrayToObject(trial->results, "sinks");
    g_autoptr(cJSON) alert = test_alert(alerts);
    EACH (Courier, courier, alerts->couriers) {
        Probe *probe = g_new(Probe, 1);
        *probe = (Probe){trial, add_sink(items, courier->sink)};
        courier_test(courier, alert, on_outcome, probe);
    }
    if (trial->pending > 1)
        request_defer(request);
    leave_trial(trial);
}

const Route api_sink_routes[] = {
    {"GET", "/api/v1/sinks", ACCESS_READ, list_sinks},
    {"POST", "/api/v1/sinks/test", ACCESS_ADMIN, test_sinks},
    {0},
};
