// /api/v1/sinks
#include "aggregator/report/alert_text.h"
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

static void list_sinks(Request *request, const Api *api) {
    g_autoptr(cJSON) json = cJSON_CreateObject();
    cJSON *items = cJSON_AddArrayToObject(json, "sinks");
    EACH (const Outbox, outbox, api->alerts->outboxes) {
        cJSON *item = add_sink(items, outbox->sink);
        cJSON_AddNumberToObject(item, "sent", (double)outbox->sent);
        cJSON_AddNumberToObject(item, "queued", (double)store_count_messages(api_store(api), outbox->sink->key));
        cJSON_AddNumberToObject(item, "dropped", (double)outbox->dropped);
        json_add_text(item, "failure", outbox->failure);
        int64_t until_us = store_load_sink_pause(api_store(api), outbox->sink->key);
        json_add_utc(item, "paused_until", until_us > g_get_real_time() ? until_us : 0);
    }
    request_reply_json(request, json);
}

// A test alert on its way to every sink. It is neither stored nor tried twice.
typedef struct {
    Request *request;
    cJSON *results;
    unsigned pending;
} SinkTest;

typedef struct {
    SinkTest *test;
    cJSON *result;
} SinkTestPart;

static void finish_part(SinkTest *test) {
    if (--test->pending)
        return;
    request_reply_json(test->request, test->results);
    request_resume(test->request);
    cJSON_Delete(test->results);
    g_free(test);
}

static void on_outcome(Outcome outcome, void *user) {
    g_autofree SinkTestPart *part = user;
    json_add_text(part->result, "failure", outcome.failure);
    finish_part(part->test);
}

static cJSON *test_alert(const Alerts *alerts) {
    int64_t now_us = g_get_real_time();
    g_autofree char *id = g_strdup_printf("test-%" G_GINT64_FORMAT, now_us / US_PER_S);
    Incident incident = {id, .finding = alert_finding_of_test(), .revision = 1, .opened_us = now_us,
                         .updated_us = now_us};
    cJSON *alert = incident_to_json(&incident, alerts->settings->public_url);
    cJSON_ReplaceItemInObject(alert, "severity", cJSON_CreateString("info"));
    alert_localize(alert, alerts->settings->language);
    alert_finding_unref(incident.finding);
    return alert;
}

static void test_sinks(Request *request, const Api *api) {
    const Alerts *alerts = api->alerts;
    SinkTest *test = g_new(SinkTest, 1);
    *test = (SinkTest){request, cJSON_CreateObject(), alerts->outboxes->len};
    cJSON *items = cJSON_AddArrayToObject(test->results, "sinks");
    g_autoptr(cJSON) alert = test_alert(alerts);
    EACH (Outbox, outbox, alerts->outboxes) {
        SinkTestPart *part = g_new(SinkTestPart, 1);
        *part = (SinkTestPart){test, add_sink(items, outbox->sink)};
        outbox_test(outbox, alert, on_outcome, part);
    }
    request_defer(request);
}

const Route api_sink_routes[] = {
    {"GET", "/api/v1/sinks", ACCESS_READ, list_sinks},
    {"POST", "/api/v1/sinks/test", ACCESS_ADMIN, test_sinks},
    {0},
};
