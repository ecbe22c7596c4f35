// /api/v1/jobs/JOB/stacks
#include "aggregator/live/agent_requests.h"
#include "aggregator/serve/api.h"
#include "common/limits.h"

#define LOOK_SPAN_US US_PER_S
enum { SHORTEST_SAMPLE_S = 5 };

// The answers come as events, and so show in the job's report.
static void ask_for_stacks(Request *request, const Api *api) {
    int64_t key = api_job(request, api), sample_s = 0, now_us = api->live->clock->real_us();
    if (!key || !request_int(request, "sample", SHORTEST_SAMPLE_S, LIMIT_SAMPLE_S, &sample_s))
        return;
    FleetJob *job = fleet_peek_job(&api->live->fleet, key);
    unsigned nodes = job && job->record.end == JOB_RUNNING && job->live ? agent_requests_reach(job) : 0;
    if (!nodes) {
        request_fail(request, MHD_HTTP_CONFLICT,
                     "job '%s' has no rank that an agent can reach; the report keeps the stacks of a hang",
                     request->subject);
        return;
    }
    AgentRequest made = agent_requests_make(
        &api->live->fleet, job, sample_s ? FD__REQUEST__KIND__SAMPLE_STACKS : FD__REQUEST__KIND__LOOK_AT_STACKS,
        sample_s ? sample_s * US_PER_S : LOOK_SPAN_US, now_us);
    g_autoptr(cJSON) json = cJSON_CreateObject();
    g_autofree char *id = g_strdup_printf("%" G_GINT64_FORMAT, made.id);
    cJSON_AddStringToObject(json, "request", id);
    cJSON_AddNumberToObject(json, "nodes", nodes);
    json_add_id(json, "span_s", made.span_us / US_PER_S);
    json_add_id(json, "due_in_s", (agent_request_due_us(made) - now_us) / US_PER_S);
    request_reply_json(request, json);
}

const Route api_stack_routes[] = {
    {"POST", "/api/v1/jobs/*/stacks", ACCESS_ADMIN, ask_for_stacks},
    {0},
};
