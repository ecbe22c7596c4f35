// /api/v1/actions and /api/v1/breaker
#include "aggregator/serve/api.h"
#include "common/each.h"
#include "common/event_json.h"
#include "common/log.h"

static void append_decision(cJSON *array, const Decision *decision) {
    cJSON *json = json_append_object(array);
    json_add_utc(json, "time", decision->time_us);
    json_add_utc(json, "updated", decision->updated_us);
    cJSON_AddStringToObject(json, "node", decision->node);
    cJSON *devices = cJSON_AddArrayToObject(json, "devices");
    for (int device = 0; device < MOST_NODE_DEVICES && !decision->is_whole_node; device++)
        if (decision->devices >> device & 1)
            cJSON_AddItemToArray(devices, cJSON_CreateNumber(device));
    json_add_text(json, "scheduler", decision->scheduler);
    cJSON_AddStringToObject(json, "action", decision_kind_name(decision->kind));
    cJSON_AddStringToObject(json, "outcome", decision_outcome_name(decision->outcome));
    api_add_recorded(json, "reason", decision->reason, decision->reason_zh);
    api_add_recorded(json, "detail", decision->detail, decision->detail_zh);
    cJSON_AddNumberToObject(json, "tries", decision->tries);
    cJSON_AddBoolToObject(json, "open", decision->is_open);
    api_add_serial(json, decision->serial);
}

static void list_actions(Request *request, const Api *api) {
    int64_t limit, before = INT64_MAX;
    if (!request_takes(request, "limit, after") || !api_page_size(request, &limit) ||
        !request_int(request, "after", 1, INT64_MAX, &before))
        return;
    g_autoptr(cJSON) page = cJSON_CreateObject();
    cJSON *items = cJSON_AddArrayToObject(page, "actions");
    g_autoptr(GPtrArray) decisions = store_list_decisions(api_store(api), before, limit + 1);
    EACH (const Decision, decision, decisions)
        append_decision(items, decision);
    api_reply_page(request, page, items, limit, "serial");
}

static void show_breaker(Request *request, const Api *api) {
    const Acting *acting = api->acting;
    BreakerLoad load = breaker_load(&acting->breaker, &api->live->fleet, acting->settings, api->live->clock->real_us());
    g_autoptr(cJSON) json = cJSON_CreateObject();
    cJSON *names = cJSON_AddArrayToObject(json, "acting");
    EACH (const Scheduler, scheduler, acting->settings->schedulers)
        cJSON_AddItemToArray(names, cJSON_CreateString(scheduler->name));
    json_add_utc(json, "tripped", acting->breaker.tripped_us);
    api_add_recorded(json, "reason", acting->breaker.reason, acting->breaker.reason_zh);
    cJSON_AddNumberToObject(json, "nodes_out", load.out);
    cJSON_AddNumberToObject(json, "max_out", load.max_out);
    cJSON_AddNumberToObject(json, "max_rate", acting->settings->max_rate);
    cJSON_AddNumberToObject(json, "window_s", BREAKER_WINDOW_S);
    cJSON *open = cJSON_AddObjectToObject(json, "open_actions");
    for (DecisionOutcome outcome = 0; outcome < OUTCOME_DONE; outcome++)
        cJSON_AddNumberToObject(open, decision_outcome_name(outcome), acting_count(acting, outcome));
    request_reply_json(request, json);
}

static void apply_reset(Request *request, const Api *api) {
    if (api->acting->breaker.tripped_us) {
        g_autofree char *person = api_person(request);
        log_info("the breaker was reset%s%s", *person ? " by " : "", person);
        acting_reset_breaker(api->acting);
    }
    show_breaker(request, api);
}

static void reset_breaker(Request *request, const Api *api) {
    api_change(request, api, apply_reset);
}

const Route api_action_routes[] = {
    {"GET", "/api/v1/actions", ACCESS_READ, list_actions},
    {"GET", "/api/v1/breaker", ACCESS_READ, show_breaker},
    {"POST", "/api/v1/breaker/reset", ACCESS_ADMIN, reset_breaker},
    {0},
};
