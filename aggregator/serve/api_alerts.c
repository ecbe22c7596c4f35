// /api/v1/alerts and /api/v1/silences
#include "aggregator/serve/api.h"
#include "aggregator/store/alerts.h"
#include "common/each.h"
#include "common/event_json.h"
#include "common/log.h"

enum { USUAL_SILENCE_S = 2 * 3600, LONGEST_SILENCE_S = 366 * 24 * 3600 };

static cJSON *describe(const Api *api, const Incident *incident) {
    cJSON *json = incident_to_json(incident, api->alerts->settings->public_url);
    json_add_utc(json, "silenced_until",
                 incident->resolved_us ? 0
                                       : silences_cover(api->alerts->incidents->silences, incident, g_get_real_time()));
    return json;
}

static void list_alerts(Request *request, const Api *api) {
    int64_t limit;
    if (!request_takes(request, "status, limit, after") || !api_page_size(request, &limit))
        return;
    g_autofree char *status = request_text(request, "status"), *after = request_text(request, "after");
    IncidentQuery query = {!status || g_str_equal(status, "firing"), !status || g_str_equal(status, "resolved"), after,
                           limit + 1, request_only_uid(request)};
    if (!query.firing && !query.resolved) {
        request_fail(request, MHD_HTTP_BAD_REQUEST, "'status' takes firing or resolved");
        return;
    }
    g_autoptr(cJSON) page = cJSON_CreateObject();
    cJSON *items = cJSON_AddArrayToObject(page, "alerts");
    g_autoptr(GPtrArray) stored = store_list_incidents(api_store(api), &query);
    EACH (const char, packed, stored) {
        g_autoptr(Incident) incident = incident_unpack(packed);
        if (incident)
            cJSON_AddItemToArray(items, describe(api, incident));
    }
    api_reply_page(request, page, items, limit, "id");
}

// Replies 404 and returns NULL if there is none.
static Incident *stored_incident(Request *request, const Api *api, const char *id) {
    g_autofree char *packed = store_load_incident(api_store(api), id, request_only_uid(request));
    Incident *incident = packed ? incident_unpack(packed) : NULL;
    if (!incident)
        request_fail(request, MHD_HTTP_NOT_FOUND, "unknown alert '%s'; 'fdctl alerts' lists the known ones", id);
    return incident;
}

static void show_alert(Request *request, const Api *api) {
    g_autoptr(Incident) incident = stored_incident(request, api, request->subject);
    g_autoptr(cJSON) json = incident ? describe(api, incident) : NULL;
    if (json)
        request_reply_json(request, json);
}

// Replies 404 or 409 and returns NULL unless it is firing.
static Incident *firing_incident(Request *request, const Api *api, const char *id) {
    Incident *incident = incidents_find(api->alerts->incidents, id);
    if (incident && !incident->resolved_us)
        return incident;
    g_autoptr(Incident) stored = stored_incident(request, api, id);
    if (stored)
        request_fail(request, MHD_HTTP_CONFLICT, "alert %s is already resolved", id);
    return NULL;
}

static void apply_acknowledgement(Request *request, const Api *api) {
    Incident *incident = firing_incident(request, api, request->subject);
    if (!incident)
        return;
    g_autofree char *by = api_person(request);
    alerts_acknowledge(api->alerts, incident, by);
    show_alert(request, api);
}

static void acknowledge(Request *request, const Api *api) {
    api_change(request, api, apply_acknowledgement);
}

static void write_silence(cJSON *json, const Silence *silence) {
    cJSON_AddStringToObject(json, "scope", silence_scope_names[silence->scope]);
    cJSON_AddStringToObject(json, "name", silence->name);
    json_add_utc(json, "until", silence->until_us);
}

static void list_silences(Request *request, const Api *api) {
    g_autoptr(cJSON) json = cJSON_CreateObject();
    cJSON *items = cJSON_AddArrayToObject(json, "silences");
    EACH_IN_ARRAY (const Silence, silence, api->alerts->incidents->silences)
        if (silence->until_us > g_get_real_time())
            write_silence(json_append_object(items), silence);
    request_reply_json(request, json);
}

// Replies 400 and returns NULL unless exactly one thing is named.
static char *silence_subject(Request *request, SilenceScope *scope) {
    g_autofree char *name = NULL;
    unsigned named = 0;
    for (SilenceScope candidate = 0; candidate < SILENCE_SCOPES; candidate++) {
        g_autofree char *given = request_text(request, silence_scope_names[candidate]);
        if (given && *given && !named++) {
            *scope = candidate;
            name = g_steal_pointer(&given);
        }
    }
    if (named == 1)
        return g_steal_pointer(&name);
    request_fail(request, MHD_HTTP_BAD_REQUEST, "give one of 'alert', 'job' and 'node'");
    return NULL;
}

// A job may be silenced before it starts, but a misspelt node or alert would silence nothing.
static bool can_silence(Request *request, const Api *api, const Silence *silence) {
    if (silence_end(api->alerts->incidents->silences, silence->scope, silence->name))
        return true;
    if (!silence->until_us)
        request_fail(request, MHD_HTTP_NOT_FOUND, "%s '%s' is not silenced; 'fdctl alerts silences' lists what is",
                     silence_scope_names[silence->scope], silence->name);
    else if (silence->scope == SILENCE_NODE)
        api_node(request, api, silence->name);
    else if (silence->scope == SILENCE_ALERT)
        firing_incident(request, api, silence->name);
    return !request->response;
}

static void silence_until(Request *request, const Api *api, int64_t until_us) {
    Silence silence = {.until_us = until_us};
    g_autofree char *name = silence.name = silence_subject(request, &silence.scope);
    if (!name || !can_silence(request, api, &silence))
        return;
    alerts_silence(api->alerts, &silence);
    log_info("%s %s is %s", silence_scope_names[silence.scope], name, until_us ? "silenced" : "no longer silenced");
    g_autoptr(cJSON) json = cJSON_CreateObject();
    write_silence(json, &silence);
    request_reply_json(request, json);
}

static void apply_silence(Request *request, const Api *api) {
    int64_t seconds = USUAL_SILENCE_S;
    if (request_int(request, "seconds", 1, LONGEST_SILENCE_S, &seconds))
        silence_until(request, api, g_get_real_time() + seconds * US_PER_S);
}

static void add_silence(Request *request, const Api *api) {
    api_change(request, api, apply_silence);
}

static void apply_lift(Request *request, const Api *api) {
    silence_until(request, api, 0);
}

static void lift_silence(Request *request, const Api *api) {
    api_change(request, api, apply_lift);
}

const Route api_alert_routes[] = {
    {"GET", "/api/v1/alerts", ACCESS_OWN, list_alerts},
    {"GET", "/api/v1/alerts/*", ACCESS_OWN, show_alert},
    {"POST", "/api/v1/alerts/*/ack", ACCESS_ADMIN, acknowledge},
    {"GET", "/api/v1/silences", ACCESS_READ, list_silences},
    {"POST", "/api/v1/silences", ACCESS_ADMIN, add_silence},
    {"DELETE", "/api/v1/silences", ACCESS_ADMIN, lift_silence},
    {0},
};
