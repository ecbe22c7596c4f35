// /api/v1/jobs/JOB/report
#include "aggregator/serve/api.h"
#include "aggregator/serve/job_lookup.h"
#include "aggregator/store/history.h"
#include "aggregator/verdicts.h"

static void reply_report(Request *request, const char *json, const char *missing) {
    if (json)
        request_reply_json_text(request, MHD_HTTP_OK, json);
    else
        request_fail(request, MHD_HTTP_NOT_FOUND, "job '%s' has no such %s; its latest report lists what it has",
                     request->subject, missing);
}

static void reply_stored(Request *request, Core *core, int64_t key, int64_t revision, bool brief) {
    g_autofree char *json = store_load_report(core->store, key, revision, brief);
    reply_report(request, json, "revision");
}

static void reply_special(Request *request, Core *core, int64_t key, const ReportChoice *choice) {
    FleetJob *job = fleet_recall_job(core->fleet, key, g_get_real_time());
    g_autofree char *json = job ? verdicts_special(core, job, choice) : NULL;
    reply_report(request, json, choice->instance ? "instance or attempt" : "attempt");
}

// A running job's cached verdict is fresh enough. An ended job's must cover all its evidence.
static bool needs_verdict(const FleetJob *job) {
    return job && (job->record.end == JOB_RUNNING ? !job->assessment.report : job->record.stale);
}

static void reply_latest(Request *request, Core *core, int64_t key, bool brief) {
    if (needs_verdict(fleet_peek_job(core->fleet, key)) && core_begin(core)) {
        verdicts_make(core, fleet_peek_job(core->fleet, key));
        core_commit(core);
    }
    FleetJob *job = fleet_peek_job(core->fleet, key);
    // With a full disk there is still an answer, though it cannot be kept.
    if (needs_verdict(job))
        reply_special(request, core, key, &(ReportChoice){.brief = brief});
    else if (job && job->record.end == JOB_RUNNING)
        request_reply_json_text(request, MHD_HTTP_OK, verdicts_json(core, job, brief));
    else
        reply_stored(request, core, key, store_latest_revision(core->store, key), brief);
}

static void show_report(Request *request, void *user) {
    Core *core = user;
    int64_t key = job_lookup(request, core), attempt = 0, revision = 0;
    if (!key || !request_int(request, "attempt", 1, INT_MAX, &attempt) ||
        !request_int(request, "revision", 1, INT_MAX, &revision))
        return;
    g_autofree char *instance = request_text(request, "instance");
    ReportChoice choice = {(int)attempt, instance, request_flag(request, "performance"),
                           request_flag(request, "brief")};
    bool special = choice.attempt || choice.instance || choice.slow;
    if (revision && special)
        request_fail(request, MHD_HTTP_BAD_REQUEST, "a revision is stored as it was, and goes with no other choice");
    else if (revision)
        reply_stored(request, core, key, revision, choice.brief);
    else if (special)
        reply_special(request, core, key, &choice);
    else
        reply_latest(request, core, key, choice.brief);
}

const Route api_report_routes[] = {
    {"GET", "/api/v1/jobs/*/report", ACCESS_READ, show_report},
    {0},
};
