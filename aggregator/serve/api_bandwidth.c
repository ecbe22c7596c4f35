// /api/v1/checks/bandwidth and /api/v1/jobs/JOB/checks/bandwidth
#include "aggregator/diagnose/bandwidth/survey.h"
#include "aggregator/live/standing.h"
#include "aggregator/report/bandwidth_json.h"
#include "aggregator/serve/api.h"
#include "aggregator/serve/job_lookup.h"
#include "aggregator/store/events.h"
#include "aggregator/store/history.h"
#include "common/each.h"

// About ten minutes at the default interval, so that a fabric that has been mended soon passes.
enum { METRICS_PER_RANK = 120, MOST_METRICS = 300000 };

typedef struct {
    Core *core;
    Survey *survey;
    cJSON *job_ids;
    int64_t starts; // of processes of the job in hand
} Gathering;

static void take_event(Filed filed, void *user) {
    Gathering *gathering = user;
    gathering->starts += filed.event->fact_case == FD__EVENT__FACT_START;
    survey_add(gathering->survey, filed.event);
}

static void take_job(const JobRecord *job, G_GNUC_UNUSED const char *outline, void *user) {
    Gathering *gathering = user;
    Store *store = gathering->core->store;
    cJSON_AddItemToArray(gathering->job_ids, cJSON_CreateString(job->id));
    gathering->starts = 0;
    store_list_events(store, &(EventQuery){.job = job->key, .limit = INT64_MAX}, take_event, gathering);
    store_list_latest_metrics(store, job->key,
                              CLAMP(gathering->starts, 1, MOST_METRICS / METRICS_PER_RANK) * METRICS_PER_RANK,
                              take_event, gathering);
}

// Every node that has an agent, and the jobs that run or else the last that did: a test is often over when people ask.
static void take_cluster(Gathering *gathering) {
    const GPtrArray *nodes = fleet_nodes(gathering->core->fleet);
    EACH (const FleetNode, node, nodes) {
        if (!node->record.heard_us)
            continue;
        survey_add_node(gathering->survey, node->record.name);
        standing_each(node, take_event, gathering);
    }
    store_list_jobs(gathering->core->store, &(JobQuery){INT64_MAX, INT64_MAX, .running = true}, take_job, gathering);
    if (!gathering->job_ids->child)
        store_list_jobs(gathering->core->store, &(JobQuery){INT64_MAX, 1, .ended = true}, take_job, gathering);
}

static void check_bandwidth(Request *request, void *user) {
    Core *core = user;
    g_autoptr(cJSON) report = cJSON_CreateObject();
    g_autoptr(Survey) survey = survey_new();
    Gathering gathering = {core, survey, cJSON_AddArrayToObject(report, "jobs"), 0};
    if (request->subject) {
        int64_t key = job_lookup(request, core);
        if (!key)
            return;
        store_list_jobs(core->store, &(JobQuery){key + 1, 1, .running = true, .ended = true}, take_job, &gathering);
    } else {
        take_cluster(&gathering);
    }
    g_autoptr(GPtrArray) checks = survey_check(survey, &core->slow);
    bandwidth_json_add(report, checks);
    request_reply_json(request, report);
}

const Route api_bandwidth_routes[] = {
    {"GET", "/api/v1/checks/bandwidth", ACCESS_READ, check_bandwidth},
    {"GET", "/api/v1/jobs/*/checks/bandwidth", ACCESS_READ, check_bandwidth},
    {0},
};
