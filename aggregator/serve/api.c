#include "aggregator/serve/api.h"

#include "aggregator/store/history.h"
#include "common/json.h"

enum { USUAL_PAGE = 100, LARGEST_PAGE = 1000 };

void api_add_routes(Http *http, Core *core, Trust *trust, Alerts *alerts) {
    http_add_routes(http, api_job_routes, core);
    http_add_routes(http, api_report_routes, core);
    http_add_routes(http, api_node_routes, core);
    http_add_routes(http, api_port_routes, core);
    http_add_routes(http, api_monitoring_routes, core);
    http_add_routes(http, api_backup_routes, core);
    http_add_routes(http, api_bandwidth_routes, core);
    http_add_routes(http, api_token_routes, trust);
    http_add_routes(http, api_alert_routes, alerts);
    http_add_routes(http, api_sink_routes, alerts);
    http_add_routes(http, page_routes, NULL);
}

bool api_page_size(Request *request, int64_t *limit) {
    *limit = USUAL_PAGE;
    return request_int(request, "limit", 1, LARGEST_PAGE, limit);
}

void api_reply_page(Request *request, cJSON *page, cJSON *items, int64_t limit, const char *cursor) {
    bool more = cJSON_GetArraySize(items) > limit;
    if (more)
        cJSON_DeleteItemFromArray(items, (int)limit);
    const char *next = more ? json_string(cJSON_GetArrayItem(items, (int)limit - 1), cursor, NULL) : NULL;
    json_add_nullable(page, "next", next);
    request_reply_json(request, page);
}

void api_add_serial(cJSON *object, int64_t serial) {
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, serial);
    cJSON_AddStringToObject(object, "serial", text);
}

const FleetNode *api_node(Request *request, const Core *core) {
    const FleetNode *node = fleet_find_node(core->fleet, request->subject);
    if (!node)
        request_fail(request, MHD_HTTP_NOT_FOUND, "unknown node '%s'; 'fdctl nodes' lists the known ones",
                     request->subject);
    return node;
}

int64_t api_job_key(Request *request, Core *core) {
    int64_t key = store_find_job(core->store, request->subject);
    if (!key)
        request_fail(request, MHD_HTTP_NOT_FOUND, "unknown job '%s'; 'fdctl jobs' lists the known ones",
                     request->subject);
    return key;
}

void api_fail_unwritable(Request *request, const Core *core) {
    request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE, "the aggregator cannot write its database (%s); see its log",
                 core->trouble ? core->trouble : "it was damaged");
}
