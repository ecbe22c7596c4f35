// /api/v1/nodes, with each device's link changes and pause frames.
#include <string.h>

#include "aggregator/serve/api.h"
#include "aggregator/serve/node_json.h"
#include "common/each.h"
#include "common/event_json.h"
#include "common/json.h"
#include "common/text.h"

static void list_nodes(Request *request, const Api *api) {
    int64_t limit, listed = 0;
    if (!request_takes(request, "q, brief, limit, after") || !api_page_size(request, &limit))
        return;
    g_autofree char *after = request_text(request, "after"), *text = request_text(request, "q");
    bool brief = request_flag(request, "brief");
    g_autoptr(cJSON) page = cJSON_CreateObject();
    cJSON *items = cJSON_AddArrayToObject(page, "nodes");
    const GPtrArray *nodes = fleet_nodes(&api->live->fleet);
    EACH (const FleetNode, node, nodes) {
        if ((after && text_compare_natural(node->record.name, after) <= 0) ||
            (text && !strcasestr(node->record.name, text)))
            continue;
        cJSON_AddItemToArray(items, brief ? brief_node_json(node) : node_json(api_store(api), node));
        if (++listed > limit)
            break;
    }
    api_reply_page(request, page, items, limit, "name");
}

static void show_node(Request *request, const Api *api) {
    const FleetNode *node = api_node(request, api, request->subject);
    if (!node)
        return;
    g_autoptr(cJSON) json = node_json(api_store(api), node);
    request_reply_json(request, json);
}

// Replies 400 or 404 and returns false unless the request names a known node and a device.
static bool read_port(Request *request, const Api *api, PortId *port) {
    const FleetNode *node = api_node(request, api, request->subject);
    *port = (PortId){node ? node->record.key : 0, -1};
    if (!node || !request_int(request, "device", 0, MOST_NODE_DEVICES - 1, &port->device))
        return false;
    if (port->device < 0)
        request_fail(request, MHD_HTTP_BAD_REQUEST, "name the device with 'device', as in ?device=0");
    return port->device >= 0;
}

static void append_change(const LinkChange *change, void *changes) {
    cJSON *json = json_append_object(changes);
    json_add_utc(json, "time", change->time_us);
    cJSON_AddStringToObject(json, "port", change->up ? "up" : "down");
    api_add_serial(json, change->serial);
}

static void list_links(Request *request, const Api *api) {
    PortId port;
    int64_t limit, before = INT64_MAX;
    if (!read_port(request, api, &port) || !api_page_size(request, &limit) ||
        !request_int(request, "after", 1, INT64_MAX, &before))
        return;
    g_autoptr(cJSON) page = cJSON_CreateObject();
    cJSON *changes = cJSON_AddArrayToObject(page, "changes");
    store_list_link_changes(api_store(api), port, before, limit + 1, append_change, changes);
    api_reply_page(request, page, changes, limit, "serial");
}

static void append_period(const PfcPeriod *period, void *periods) {
    cJSON *json = json_append_object(periods);
    json_add_utc(json, "start", period->start_us);
    cJSON_AddNumberToObject(json, "mean", period->mean);
    cJSON_AddNumberToObject(json, "peak", period->peak);
    cJSON_AddNumberToObject(json, "samples", (double)period->samples);
}

static void show_pfc(Request *request, const Api *api) {
    PortId port;
    if (!read_port(request, api, &port))
        return;
    g_autoptr(cJSON) json = cJSON_CreateObject();
    cJSON_AddNumberToObject(json, "threshold", api->live->verdicts.slow.pfc_share);
    cJSON_AddNumberToObject(json, "period_s", PFC_PERIOD_S);
    store_list_pfc_periods(api_store(api), port, append_period, cJSON_AddArrayToObject(json, "periods"));
    request_reply_json(request, json);
}

const Route api_node_routes[] = {
    {"GET", "/api/v1/nodes", ACCESS_READ, list_nodes},
    {"GET", "/api/v1/nodes/*", ACCESS_READ, show_node},
    {"GET", "/api/v1/nodes/*/links", ACCESS_READ, list_links},
    {"GET", "/api/v1/nodes/*/pfc", ACCESS_READ, show_pfc},
    {0},
};
