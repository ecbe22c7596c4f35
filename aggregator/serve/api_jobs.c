// /api/v1/jobs
#include "aggregator/live/devices.h"
#include "aggregator/serve/api.h"
#include "aggregator/serve/job_lookup.h"
#include "aggregator/store/events.h"
#include "aggregator/store/history.h"
#include "aggregator/verdicts.h"
#include "common/event_json.h"
#include "common/json.h"

#define NO_OUTLINE                                                                                                     \
    "{\"verdict\":\"healthy\",\"tentative\":false,\"summary\":\"\","                                                   \
    "\"action\":null,\"devices\":[],\"attempt\":1,\"nodes\":0,\"ranks\":0}"

static void append_job(const JobRecord *job, const char *outline_text, void *jobs) {
    static const char *const endings[] = {
        [JOB_EXITED] = "exited",     [JOB_SILENT] = "silent", [JOB_COMMANDED] = "commanded",
        [JOB_REPLAYED] = "replayed", [JOB_QUIET] = "quiet",
    };
    bool running = job->end == JOB_RUNNING;
    cJSON *json = json_append_object(jobs);
    cJSON_AddStringToObject(json, "id", job->id);
    json_add_text(json, "name", job->name);
    json_add_text(json, "owner", job->owner);
    cJSON_AddStringToObject(json, "state", running ? "running" : "ended");
    json_add_nullable(json, "ending", running ? NULL : endings[job->end]);
    json_add_utc(json, "started", job->started_us);
    json_add_utc(json, "ended", job->ended_us);
    json_add_id(json, "uid", job->uid);
    g_autoptr(cJSON) outline = cJSON_Parse(*outline_text ? outline_text : NO_OUTLINE);
    const cJSON *member;
    cJSON_ArrayForEach (member, outline)
        cJSON_AddItemToObject(json, member->string, cJSON_Duplicate(member, true));
    if (!json_get(json, "failed_attempts"))
        cJSON_AddArrayToObject(json, "failed_attempts");
    api_add_serial(json, job->key);
}

static void list_jobs(Request *request, void *user) {
    const Core *core = user;
    g_autofree char *state = request_text(request, "state");
    g_autofree char *text = request_text(request, "q"), *blamed = request_text(request, "blamed");
    JobQuery query = {
        .before = INT64_MAX,
        .running = !state || g_str_equal(state, "running"),
        .ended = !state || g_str_equal(state, "ended"),
        .text = text,
        .blamed = blamed,
        .device = -1,
    };
    int64_t limit;
    if (!api_page_size(request, &limit) || !request_int(request, "after", 1, INT64_MAX, &query.before) ||
        !request_int(request, "device", 0, MOST_NODE_DEVICES - 1, &query.device))
        return;
    if (!query.running && !query.ended) {
        request_fail(request, MHD_HTTP_BAD_REQUEST, "'state' takes running or ended");
        return;
    }
    query.limit = limit + 1;
    g_autoptr(cJSON) page = cJSON_CreateObject();
    cJSON *jobs = cJSON_AddArrayToObject(page, "jobs");
    store_list_jobs(core->store, &query, append_job, jobs);
    api_reply_page(request, page, jobs, limit, "serial");
}

static void show_job(Request *request, void *user) {
    Core *core = user;
    int64_t key = job_lookup(request, core);
    if (!key)
        return;
    g_autoptr(cJSON) jobs = cJSON_CreateArray();
    store_list_jobs(core->store, &(JobQuery){key + 1, 1, .running = true, .ended = true}, append_job, jobs);
    if (jobs->child)
        request_reply_json(request, jobs->child);
    else
        api_fail_unwritable(request, core);
}

static void end_job(Request *request, void *user) {
    Core *core = user;
    int64_t key = job_lookup_by_id(request, core);
    if (!key)
        return;
    if (!core_begin(core)) {
        api_fail_unwritable(request, core);
        return;
    }
    FleetJob *job = fleet_recall_job(core->fleet, key, g_get_real_time());
    if (job)
        fleet_end_job(core->fleet, job, g_get_real_time());
    if (job && job->record.stale)
        verdicts_make(core, job);
    if (core_commit(core))
        show_job(request, core);
    else
        api_fail_unwritable(request, core);
}

static void append_event(Filed filed, void *events) {
    cJSON *json = event_to_json(filed.event);
    api_add_serial(json, filed.serial);
    cJSON_AddItemToArray(events, json);
}

static void list_events(Request *request, void *user) {
    Core *core = user;
    EventQuery query = {.job = job_lookup(request, core), .metrics = request_flag(request, "metrics")};
    int64_t limit;
    if (!query.job || !api_page_size(request, &limit) || !request_int(request, "after", 0, INT64_MAX, &query.after))
        return;
    query.limit = limit + 1;
    g_autoptr(cJSON) page = cJSON_CreateObject();
    cJSON *events = cJSON_AddArrayToObject(page, "events");
    store_list_events(core->store, &query, append_event, events);
    api_reply_page(request, page, events, limit, "serial");
}

const Route api_job_routes[] = {
    {"GET", "/api/v1/jobs", ACCESS_READ, list_jobs},
    {"GET", "/api/v1/jobs/*", ACCESS_READ, show_job},
    {"GET", "/api/v1/jobs/*/events", ACCESS_READ, list_events},
    {"POST", "/api/v1/jobs/*/end", ACCESS_ADMIN, end_job},
    {0},
};
