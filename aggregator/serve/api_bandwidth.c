// /api/v1/checks/bandwidth and /api/v1/jobs/JOB/checks/bandwidth: a worker goes through the stored events.
#include "aggregator/diagnose/bandwidth/survey.h"
#include "aggregator/report/bandwidth_json.h"
#include "aggregator/serve/api.h"
#include "aggregator/store/events.h"
#include "aggregator/store/jobs.h"

// About ten minutes at the default interval, so that a fabric that has been mended soon passes.
enum { METRICS_PER_RANK = 120, MOST_METRICS = 300000 };

typedef struct {
    Request *request;
    const SlowThresholds *thresholds;
    int64_t job; // its key; 0 for the whole cluster
    Store *snapshot;
    Survey *survey;
    cJSON *job_ids;
    int64_t starts; // of processes of the job in hand
} BandwidthRequest;

static void take_event(StoredEvent stored, void *user) {
    BandwidthRequest *check = user;
    check->starts += stored.event->fact_case == FD__EVENT__FACT_START;
    survey_add(check->survey, stored.event);
}

static void take_job(const JobRecord *job, G_GNUC_UNUSED const char *outline, void *user) {
    BandwidthRequest *check = user;
    cJSON_AddItemToArray(check->job_ids, cJSON_CreateString(job->id));
    check->starts = 0;
    store_list_events(check->snapshot, job->key, LANE_EVIDENCE, ALL_EVENTS, take_event, check);
    store_list_latest_metrics(check->snapshot, job->key,
                              CLAMP(check->starts, 1, MOST_METRICS / METRICS_PER_RANK) * METRICS_PER_RANK, take_event,
                              check);
}

static void take_node(const NodeRecord *node, void *user) {
    BandwidthRequest *check = user;
    if (!node->heard_us)
        return;
    survey_add_node(check->survey, node->name);
    store_list_events(check->snapshot, node->key, LANE_EVIDENCE, ALL_EVENTS, take_event, check);
}

// Every node that has an agent, and the jobs that run or else the last that did: a test is often over when people ask.
static void take_cluster(BandwidthRequest *check) {
    store_each_node(check->snapshot, take_node, check);
    store_list_jobs(check->snapshot, &(JobQuery){INT64_MAX, INT64_MAX, .running = true}, take_job, check);
    if (!check->job_ids->child)
        store_list_jobs(check->snapshot, &(JobQuery){INT64_MAX, 1, .ended = true}, take_job, check);
}

static void reply(Store *snapshot, void *user) {
    BandwidthRequest *check = user;
    g_autoptr(cJSON) report = cJSON_CreateObject();
    g_autoptr(Survey) survey = check->survey = survey_new();
    check->snapshot = snapshot;
    check->job_ids = cJSON_AddArrayToObject(report, "jobs");
    if (check->job)
        store_list_job(snapshot, check->job, take_job, check);
    else
        take_cluster(check);
    if (check->job && !check->job_ids->child) {
        request_fail(check->request, MHD_HTTP_SERVICE_UNAVAILABLE, "the job has just been merged or pruned; ask again");
        return;
    }
    g_autoptr(GPtrArray) checks = survey_check(survey, check->thresholds);
    bandwidth_json_add(report, checks);
    request_reply_json(check->request, report);
}

static void finish(const GError *error, void *user) {
    g_autofree BandwidthRequest *check = user;
    api_finish_read(check->request, error);
}

static void check_bandwidth(Request *request, const Api *api) {
    BandwidthRequest check = {request, &api->live->verdicts.slow, .job = request->subject ? api_job(request, api) : 0};
    if (request->response)
        return;
    request_defer(request);
    transactions_read(api->live->transactions,
                      (SnapshotWork){WORK_SCAN, reply, finish, g_memdup2(&check, sizeof check)});
}

const Route api_bandwidth_routes[] = {
    {"GET", "/api/v1/checks/bandwidth", ACCESS_READ, check_bandwidth},
    {"GET", "/api/v1/jobs/*/checks/bandwidth", ACCESS_OWN, check_bandwidth},
    {0},
};
