// /api/v1/jobs
#include "aggregator/live/fleet_record.h"
#include "aggregator/live/jobs.h"
#include "aggregator/report/progress_json.h"
#include "aggregator/serve/api.h"
#include "aggregator/store/attempts.h"
#include "aggregator/store/events.h"
#include "aggregator/store/failures.h"
#include "aggregator/store/jobs.h"
#include "common/event_json.h"
#include "common/json.h"

#define NO_OUTLINE                                                                                                     \
    "{\"verdict\":\"healthy\",\"tentative\":false,\"summary\":\"\","                                                   \
    "\"action\":null,\"devices\":[],\"attempt\":1,\"nodes\":0,\"ranks\":0}"

enum { LISTED_BLAMES = 16 };

typedef struct {
    const Api *api;
    cJSON *jobs;
    const JobQuery *query; // NULL for one job
} JobListing;

static void add_progress(cJSON *json, const FleetJob *job) {
    ReportProgress progress = job ? progress_of_job(job) : (ReportProgress){0};
    if (!json_get(json, "progress"))
        cJSON_AddItemToObject(json, "progress", progress_to_json(&progress));
}

static void append_mark(const WrongVerdict *mark, void *marks) {
    cJSON *json = json_append_object(marks);
    cJSON_AddNumberToObject(json, "attempt", mark->attempt);
    cJSON_AddStringToObject(json, "note", mark->note);
    json_add_text(json, "by", mark->person);
    json_add_utc(json, "time", mark->time_us);
}

static void append_blame(const DeviceFailure *failure, void *blames) {
    cJSON *json = json_append_object(blames);
    cJSON_AddNumberToObject(json, "attempt", (double)failure->attempt);
    cJSON_AddStringToObject(json, "verdict", verdict_state_name(failure->state));
    api_add_recorded(json, "summary", failure->summary, failure->summary_zh);
}

static void append_job(const JobRecord *job, const char *outline_text, void *user) {
    const JobListing *listing = user;
    static const char *const endings[] = {
        [JOB_EXITED] = "exited",     [JOB_SILENT] = "silent", [JOB_COMMANDED] = "commanded",
        [JOB_REPLAYED] = "replayed", [JOB_QUIET] = "quiet",
    };
    bool running = job->end == JOB_RUNNING;
    cJSON *json = json_append_object(listing->jobs);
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
    add_progress(json, fleet_peek_job(&listing->api->live->fleet, job->key));
    store_list_wrong_attempts(api_store(listing->api), job->key, append_mark,
                              cJSON_AddArrayToObject(json, "marked_wrong"));
    const JobQuery *query = listing->query;
    if (query && query->blamed)
        store_list_blaming_attempts(api_store(listing->api), (BlameQuery){job->key, query->blamed, query->device},
                                    LISTED_BLAMES, append_blame, cJSON_AddArrayToObject(json, "blaming_attempts"));
    api_add_serial(json, job->key);
}

static void list_jobs(Request *request, const Api *api) {
    g_autofree char *state = request_text(request, "state"), *verdict = request_text(request, "verdict");
    g_autofree char *text = request_text(request, "q"), *blamed = request_text(request, "blamed");
    g_autofree char *user = request_text(request, "user"), *node = request_text(request, "node");
    JobQuery query = {
        .before = INT64_MAX,
        .running = !state || g_str_equal(state, "running"),
        .ended = !state || g_str_equal(state, "ended"),
        .text = text,
        .blamed = blamed,
        .device = -1,
        .user = user,
        .node = node,
        .failed = request_flag(request, "failed"),
        .verdict = verdict,
        .only_uid = request_only_uid(request),
    };
    int64_t limit, now_us = api->live->clock->real_us();
    if (!request_takes(request, "user, node, since, until, state, failed, verdict, q, blamed, device, limit, after") ||
        !api_page_size(request, &limit) || !request_int(request, "after", 1, INT64_MAX, &query.before) ||
        !request_int(request, "device", 0, MOST_NODE_DEVICES - 1, &query.device) ||
        !request_moment(request, "since", now_us, &query.since_us) ||
        !request_moment(request, "until", now_us, &query.until_us))
        return;
    if (verdict && !g_str_equal(verdict, verdict_state_name(verdict_state_from_name(verdict)))) {
        request_fail(request, MHD_HTTP_BAD_REQUEST,
                     "'verdict' takes healthy, cancelled, undetermined, suspected or confirmed");
        return;
    }
    if (query.device >= 0 && !blamed) {
        request_fail(request, MHD_HTTP_BAD_REQUEST, "'device' goes with 'blamed', which names its node");
        return;
    }
    if (!query.running && !query.ended) {
        request_fail(request, MHD_HTTP_BAD_REQUEST, "'state' takes running or ended");
        return;
    }
    query.limit = limit + 1;
    g_autoptr(cJSON) page = cJSON_CreateObject();
    cJSON *jobs = cJSON_AddArrayToObject(page, "jobs");
    store_list_jobs(api_store(api), &query, append_job, &(JobListing){api, jobs, &query});
    api_reply_page(request, page, jobs, limit, "serial");
}

static void reply_job(Request *request, const Api *api, int64_t key) {
    g_autoptr(cJSON) jobs = cJSON_CreateArray();
    store_list_job(api_store(api), key, append_job, &(JobListing){api, jobs, NULL});
    if (jobs->child)
        request_reply_json(request, jobs->child);
    else
        request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE, "the job cannot be read; see the aggregator's log");
}

static void show_job(Request *request, const Api *api) {
    int64_t key = api_job(request, api);
    if (key)
        reply_job(request, api, key);
}

typedef struct {
    Request *request;
    const Api *api;
    int64_t key;
} JobEnding;

static void apply_ending(void *user) {
    JobEnding *ending = user;
    Live *live = ending->api->live;
    ending->key = api_job_by_id(ending->request, ending->api);
    FleetJob *job = jobs_recall(&live->fleet, ending->key, live->clock->real_us());
    if (job && (job->record.end == JOB_RUNNING || job->open))
        jobs_end(&live->fleet, job, JOB_COMMANDED, live->clock->real_us());
    else if (job)
        store_save_job(live->fleet.store, &job->record); // it may have ended by itself a moment ago
}

static void on_final_verdict(void *user) {
    g_autofree JobEnding *ending = user;
    reply_job(ending->request, ending->api, ending->key);
    request_resume(ending->request);
}

static void on_ended(bool committed, void *user) {
    JobEnding *ending = user;
    if (committed && ending->key) {
        live_await_verdict(ending->api->live, ending->key, on_final_verdict, ending);
        return;
    }
    api_finish_change(ending->request, ending->api, committed);
    g_free(ending);
}

static void end_job(Request *request, const Api *api) {
    JobEnding ending = {request, api, 0};
    request_defer(request);
    transactions_submit(api->live->transactions, (Change){apply_ending, on_ended, g_memdup2(&ending, sizeof ending)});
}

typedef struct {
    cJSON *events;
    bool hides_other_jobs;
} EventListing;

static void append_event(StoredEvent stored, void *user) {
    const EventListing *listing = user;
    Fd__Event event = *stored.event;
    Fd__EarlierCrash blank = FD__EARLIER_CRASH__INIT;
    if (listing->hides_other_jobs && event.fact_case == FD__EVENT__FACT_EARLIER_CRASH) {
        event.earlier_crash = &blank;
        event.text = EVENT_STRING("");
    }
    cJSON *json = event_to_json(&event);
    api_add_serial(json, stored.serial);
    cJSON_AddItemToArray(listing->events, json);
}

static void list_events(Request *request, const Api *api) {
    int64_t job = api_job(request, api), limit, after = 0;
    if (!job || !request_takes(request, "metrics, limit, after") || !api_page_size(request, &limit) ||
        !request_int(request, "after", 0, INT64_MAX, &after))
        return;
    g_autoptr(cJSON) page = cJSON_CreateObject();
    cJSON *events = cJSON_AddArrayToObject(page, "events");
    store_list_events(api_store(api), job, request_flag(request, "metrics") ? LANE_METRICS : LANE_EVIDENCE,
                      (EventRange){after, limit + 1, .shows_damage = true}, append_event,
                      &(EventListing){events, request_only_uid(request) != 0});
    api_reply_page(request, page, events, limit, "serial");
}

// The attempt that the request names, else the last that failed. Replies 400, 404 or 409 and returns 0 if there is
// none.
static int failed_attempt(Request *request, const Api *api, int64_t key) {
    int64_t wanted = 0;
    if (!key || !request_int(request, "attempt", 1, INT_MAX, &wanted))
        return 0;
    int attempt = store_last_failed_attempt(api_store(api), key, wanted ? (int)wanted : INT_MAX);
    if (attempt && (!wanted || attempt == wanted))
        return attempt;
    if (wanted)
        request_fail(request, MHD_HTTP_CONFLICT, "job '%s' has no failed attempt %d", request->subject, (int)wanted);
    else
        request_fail(request, MHD_HTTP_CONFLICT, "job '%s' has no failed attempt", request->subject);
    return 0;
}

static void apply_mark(Request *request, const Api *api) {
    int64_t key = api_job(request, api);
    int attempt = request_takes(request, "attempt, note, by") ? failed_attempt(request, api, key) : 0;
    g_autofree char *note = attempt ? api_required_note(request) : NULL, *person = api_person(request);
    if (!note)
        return;
    WrongVerdict mark = {attempt, api->live->clock->real_us(), note, person};
    store_mark_attempt_wrong(api_store(api), key, &mark);
    fleet_record_note_marks(&api->live->fleet, key, attempt, mark.time_us);
    alerts_acknowledge_attempt(api->alerts, key, attempt, person);
    reply_job(request, api, key);
}

static void mark_wrong(Request *request, const Api *api) {
    api_change(request, api, apply_mark);
}

static void apply_unmark(Request *request, const Api *api) {
    int64_t key = api_job(request, api), attempt = key ? store_last_wrong_attempt(api_store(api), key) : 0;
    if (!key || !request_takes(request, "attempt") || !request_int(request, "attempt", 1, INT_MAX, &attempt))
        return;
    if (!store_unmark_attempt(api_store(api), key, (int)attempt)) {
        request_fail(request, MHD_HTTP_CONFLICT, "no such verdict of job '%s' is marked as wrong", request->subject);
        return;
    }
    fleet_record_note_marks(&api->live->fleet, key, (int)attempt, api->live->clock->real_us());
    reply_job(request, api, key);
}

static void unmark_wrong(Request *request, const Api *api) {
    api_change(request, api, apply_unmark);
}

const Route api_job_routes[] = {
    {"GET", "/api/v1/jobs", ACCESS_OWN, list_jobs},
    {"GET", "/api/v1/jobs/*", ACCESS_OWN, show_job},
    {"GET", "/api/v1/jobs/*/events", ACCESS_OWN, list_events},
    {"POST", "/api/v1/jobs/*/end", ACCESS_ADMIN, end_job},
    {"POST", "/api/v1/jobs/*/wrong", ACCESS_ADMIN, mark_wrong},
    {"DELETE", "/api/v1/jobs/*/wrong", ACCESS_ADMIN, unmark_wrong},
    {0},
};
