// The life cycle of a node and its devices: /api/v1/nodes/NODE/history, release, maintenance, replaced and wrong.
#include "aggregator/live/devices.h"
#include "aggregator/live/node_check.h"
#include "aggregator/live/node_state.h"
#include "aggregator/serve/api.h"
#include "aggregator/serve/node_json.h"
#include "aggregator/store/failures.h"
#include "common/log.h"

enum { LONGEST_MAINTENANCE_S = 366 * 24 * 3600 };

static void show_history(Request *request, const Api *api) {
    const FleetNode *node = api_node(request, api, request->subject);
    g_autoptr(cJSON) json = node ? node_history_json(api_store(api), node) : NULL;
    if (json)
        request_reply_json(request, json);
}

static void reply_node(Request *request, const Api *api, const FleetNode *node) {
    g_autoptr(cJSON) json = node_json(api_store(api), node);
    request_reply_json(request, json);
}

// For the record, as in "released by alice".
static char *deed(const Request *request, const char *what) {
    g_autofree char *person = api_person(request);
    return g_strconcat(what, *person ? " by " : "", person, NULL);
}

// Maintenance silences the node's alerts, unless somebody has silenced them for longer.
static void move_silence(const Api *api, const FleetNode *node, int64_t until_us) {
    int64_t silenced_us = silence_end(api->alerts->incidents->silences, SILENCE_NODE, node->record.name);
    if (silenced_us < until_us || (node->maintenance.is_on && silenced_us == node->maintenance.until_us))
        alerts_silence(api->alerts, &(Silence){SILENCE_NODE, node->record.name, until_us});
}

static void apply_release(Request *request, const Api *api) {
    FleetNode *node = api_node(request, api, request->subject);
    if (!node)
        return;
    g_autofree char *who = deed(request, request_flag(request, "force") ? "released with --force" : "released");
    move_silence(api, node, 0);
    service_release(&api->live->fleet, node, who, api->live->clock->real_us());
    log_info("%s was %s", node->record.name, who);
    reply_node(request, api, node);
}

typedef struct {
    Request *request;
    const Api *api;
} CheckedRelease;

static void on_checked(const cJSON *result, void *user) {
    g_autofree CheckedRelease *release = user;
    if (g_str_equal(json_string(result, "result", ""), "passed")) {
        api_change_deferred(release->request, release->api, apply_release);
        return;
    }
    g_autoptr(Pool) pool = pool_new();
    const char *summary =
        phrase_pair(pool, json_string(result, "summary", ""), json_string(result, "summary_zh", NULL));
    g_autoptr(cJSON) json = cJSON_CreateObject();
    json_add_phrase(json, "error", pool,
                    phrase(pool, "%s is not released: %s; see 'fdctl node check', or give --force",
                           release->request->subject, summary));
    cJSON_AddItemToObject(json, "check", cJSON_Duplicate(result, true));
    g_autofree char *text = cJSON_PrintUnformatted(json);
    request_reply_json_text(release->request, MHD_HTTP_CONFLICT, text);
    request_resume(release->request);
}

static void release_node(Request *request, const Api *api) {
    if (!request_takes(request, "force, by") || !api_node(request, api, request->subject))
        return;
    if (request_flag(request, "force")) {
        api_change(request, api, apply_release);
        return;
    }
    request_defer(request);
    node_check_run(api->live, request->subject, NODE_CHECK_SETTLE_US, on_checked,
                   g_memdup2(&(CheckedRelease){request, api}, sizeof(CheckedRelease)));
}

static void apply_maintenance(Request *request, const Api *api) {
    FleetNode *node = api_node(request, api, request->subject);
    int64_t seconds = 0, now_us = api->live->clock->real_us();
    if (!node || !request_takes(request, "seconds, note") ||
        !request_int(request, "seconds", 1, LONGEST_MAINTENANCE_S, &seconds))
        return;
    if (!seconds) {
        request_fail(request, MHD_HTTP_BAD_REQUEST, "say in 'seconds' how long the maintenance lasts");
        return;
    }
    g_autofree char *note = api_note(request);
    move_silence(api, node, now_us + seconds * US_PER_S);
    service_maintain(&api->live->fleet, node, now_us + seconds * US_PER_S, note, now_us);
    log_info("%s is in maintenance for %lld s", node->record.name, (long long)seconds);
    reply_node(request, api, node);
}

static void maintain(Request *request, const Api *api) {
    api_change(request, api, apply_maintenance);
}

// Leaves `device` at -1 if the request names none. Replies 400 or 404 and returns NULL unless both are known.
static FleetNode *read_device(Request *request, const Api *api, int64_t *device) {
    FleetNode *node = api_node(request, api, request->subject);
    if (!node || !request_int(request, "device", 0, MOST_NODE_DEVICES - 1, device))
        return NULL;
    if (*device < 0 || node_known_devices(node) & device_bit(*device))
        return node;
    request_fail(request, MHD_HTTP_NOT_FOUND, "no device %d of %s is known; 'fdctl node show' lists them", (int)*device,
                 node->record.name);
    return NULL;
}

static void apply_replacement(Request *request, const Api *api) {
    int64_t device = -1;
    FleetNode *node = request_takes(request, "device, by") ? read_device(request, api, &device) : NULL;
    if (node && device < 0)
        request_fail(request, MHD_HTTP_BAD_REQUEST, "name the device with 'device', as in ?device=0");
    if (!node || device < 0)
        return;
    g_autofree char *who = deed(request, "replaced");
    service_replace(&api->live->fleet, node, (int)device, who, api->live->clock->real_us());
    reply_node(request, api, node);
}

static void note_replacement(Request *request, const Api *api) {
    api_change(request, api, apply_replacement);
}

static void apply_mark(Request *request, const Api *api) {
    int64_t device = -1, now_us = api->live->clock->real_us();
    FleetNode *node = request_takes(request, "device, note, by") ? read_device(request, api, &device) : NULL;
    g_autofree char *note = node ? api_required_note(request) : NULL, *person = api_person(request);
    if (!note)
        return;
    const DeviceRecord *record = service_record(node, (int)device);
    FailureQuery query = {node->record.name, (int)device, record ? MAX(record->since_us, record->released_us) : 0,
                          INT64_MAX};
    if (!store_mark_idle_failures_wrong(api_store(api), &query, &(WrongVerdict){0, now_us, note, person})) {
        request_fail(request, MHD_HTTP_CONFLICT,
                     "no verdict from outside a job counts against it; mark that of a job with 'fdctl job wrong'");
        return;
    }
    node_state_drop_logged_faults(api_store(api), node, (int)device, now_us);
    service_review(&api->live->fleet, node, (int)device, now_us);
    reply_node(request, api, node);
}

static void mark_wrong(Request *request, const Api *api) {
    api_change(request, api, apply_mark);
}

const Route api_service_routes[] = {
    {"GET", "/api/v1/nodes/*/history", ACCESS_READ, show_history},
    {"POST", "/api/v1/nodes/*/release", ACCESS_ADMIN, release_node},
    {"POST", "/api/v1/nodes/*/maintenance", ACCESS_ADMIN, maintain},
    {"POST", "/api/v1/nodes/*/replaced", ACCESS_ADMIN, note_replacement},
    {"POST", "/api/v1/nodes/*/wrong", ACCESS_ADMIN, mark_wrong},
    {0},
};
