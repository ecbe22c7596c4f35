// /api/v1/nodes/NODE/token
#include "aggregator/serve/api.h"
#include "common/json.h"
#include "common/log.h"
#include "common/token.h"

static bool can_have_token(Request *request, const Trust *trust) {
    if (!trust_secrets(trust))
        request_fail(request, MHD_HTTP_CONFLICT, "this aggregator asks for no tokens; start it with --trust-dir");
    else if (!token_node_name_is_valid(request->subject))
        request_fail(request, MHD_HTTP_BAD_REQUEST, "a node's name is 1 to 253 bytes of printable text");
    return !request->response;
}

// `token` is NULL after a revocation.
static void reply(Request *request, const char *token, const GError *error) {
    if (error) {
        request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE, "%s", error->message);
        return;
    }
    log_info(token ? "issued a token for %s" : "revoked the tokens of %s", request->subject);
    g_autoptr(cJSON) json = cJSON_CreateObject();
    cJSON_AddStringToObject(json, "node", request->subject);
    json_add_nullable(json, "token", token);
    request_reply_json(request, json);
}

static void enroll(Request *request, const Api *api) {
    if (!can_have_token(request, api->trust))
        return;
    g_autoptr(GError) error = NULL;
    g_autofree char *token = trust_enroll(api->trust, request->subject, &error);
    reply(request, token, error);
}

static void revoke_tokens(Request *request, const Api *api) {
    if (!can_have_token(request, api->trust))
        return;
    g_autoptr(GError) error = NULL;
    trust_revoke(api->trust, request->subject, &error);
    reply(request, NULL, error);
}

const Route api_token_routes[] = {
    {"POST", "/api/v1/nodes/*/token", ACCESS_ADMIN, enroll},
    {"DELETE", "/api/v1/nodes/*/token", ACCESS_ADMIN, revoke_tokens},
    {0},
};
