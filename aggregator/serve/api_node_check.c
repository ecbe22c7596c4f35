// /api/v1/nodes/NODE/check
#include "aggregator/live/node_check.h"
#include "aggregator/serve/api.h"

static void on_checked(const cJSON *result, void *request) {
    request_reply_json(request, result);
    request_resume(request);
}

static void check_node(Request *request, const Api *api) {
    int64_t settle_s = NODE_CHECK_SETTLE_US / US_PER_S;
    if (!api_node(request, api, request->subject) || !request_int(request, "settle", 0, settle_s, &settle_s))
        return;
    request_defer(request);
    node_check_run(api->live, request->subject, settle_s * US_PER_S, on_checked, request);
}

const Route api_node_check_routes[] = {
    {"POST", "/api/v1/nodes/*/check", ACCESS_READ, check_node},
    {0},
};
