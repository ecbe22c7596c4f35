// /api/v1/jobs/JOB/report
#include "aggregator/live/report_request.h"
#include "aggregator/serve/api.h"
#include "aggregator/store/jobs.h"
#include "common/language.h"

typedef struct {
    Request *request;
    char *id, *instance;
    const char *chosen; // what the job may lack
} ReportReply;

static void reply(const char *json, void *user) {
    const ReportReply *to = user;
    if (json)
        request_reply_json_text(to->request, MHD_HTTP_OK, json);
    else
        request_fail(to->request, MHD_HTTP_NOT_FOUND, "job '%s' has %s; its latest report lists what it has",
                     to->request->subject, to->chosen);
}

static void finish(const GError *error, void *user) {
    g_autofree ReportReply *to = user;
    g_free(to->id);
    g_free(to->instance);
    api_finish_read(to->request, error);
}

static void show_report(Request *request, const Api *api) {
    int64_t key = api_job(request, api), attempt = 0, revision = 0;
    if (!key || !request_int(request, "attempt", 1, INT_MAX, &attempt) ||
        !request_int(request, "revision", 1, INT_MAX, &revision))
        return;
    g_autofree char *instance = request_text(request, "instance");
    ReportChoice choice = {revision, (int)attempt, instance, request_flag(request, "performance"),
                           request_flag(request, "brief")};
    if (revision && (choice.attempt || choice.instance || choice.slow)) {
        request_fail(request, MHD_HTTP_BAD_REQUEST, "a revision is stored as it was, and goes with no other choice");
        return;
    }
    ReportReply *to = g_new(ReportReply, 1);
    *to = (ReportReply){request, .chosen = instance  ? N_("no such instance or attempt")
                                           : attempt ? N_("no such attempt")
                                                     : N_("no such revision")};
    to->instance = g_steal_pointer(&instance);
    // Should the job be merged meanwhile, its own id still leads to it. The one in the path may be another user's.
    g_auto(JobRecord) job = {0};
    to->id = g_strdup(store_load_job(api_store(api), key, &job) ? job.id : "");
    request_defer(request);
    report_request(api->live, (ReportRequest){key, to->id, choice, reply, finish, to});
}

const Route api_report_routes[] = {
    {"GET", "/api/v1/jobs/*/report", ACCESS_OWN, show_report},
    {0},
};
