#include "aggregator/serve/api.h"

#include <string.h>

#include "aggregator/report/html.h"
#include "aggregator/store/jobs.h"
#include "common/language.h"
#include "common/text.h"

enum { USUAL_PAGE = 100, LARGEST_PAGE = 1000, LISTED_JOBS = 3, NAME_BYTES = 100, NOTE_BYTES = 1000 };

// It holds no data, so anyone may load it; its scripts then call the API.
static void show_web_page(Request *request, G_GNUC_UNUSED const Api *api) {
    g_autofree char *html = html_live_page(), *policy = html_live_policy();
    request_reply_html(request, html, policy);
}

static const Route page_routes[] = {{"GET", "/", ACCESS_PUBLIC, show_web_page}, {0}};

const Route *const api_routes[] = {
    api_job_routes,        api_report_routes,     api_stack_routes,   api_node_routes,
    api_bandwidth_routes,  api_alert_routes,      api_sink_routes,    api_token_routes,
    api_monitoring_routes, api_backup_routes,     api_service_routes, api_action_routes,
    api_fleet_routes,      api_node_check_routes, page_routes,        NULL,
};

void api_finish_change(Request *request, const Api *api, bool committed) {
    if (!committed)
        request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE,
                     "the aggregator cannot write its database (%s); see its log",
                     transactions_trouble(api->live->transactions) ?: N_("it was damaged"));
    request_resume(request);
}

void api_finish_read(Request *request, const GError *error) {
    if (error)
        request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE, "the aggregator cannot read its database (%s); see its log",
                     error->message);
    request_resume(request);
}

typedef struct {
    Request *request;
    const Api *api;
    RequestHandler handle;
} RequestedChange;

static void apply_change(void *user) {
    const RequestedChange *change = user;
    change->handle(change->request, change->api);
}

static void on_changed(bool committed, void *user) {
    g_autofree RequestedChange *change = user;
    api_finish_change(change->request, change->api, committed);
}

void api_change_deferred(Request *request, const Api *api, RequestHandler handle) {
    RequestedChange change = {request, api, handle};
    transactions_submit(api->live->transactions, (Change){apply_change, on_changed, g_memdup2(&change, sizeof change)});
}

void api_change(Request *request, const Api *api, RequestHandler handle) {
    request_defer(request);
    api_change_deferred(request, api, handle);
}

bool api_page_size(Request *request, int64_t *limit) {
    *limit = USUAL_PAGE;
    return request_int(request, "limit", 1, LARGEST_PAGE, limit);
}

void api_reply_page(Request *request, cJSON *page, cJSON *items, int64_t limit, const char *cursor) {
    bool more = cJSON_GetArraySize(items) > limit;
    if (more)
        cJSON_DeleteItemFromArray(items, (int)limit);
    const char *next = more ? json_string(cJSON_GetArrayItem(items, (int)limit - 1), cursor, NULL) : NULL;
    json_add_nullable(page, "next", next);
    request_reply_json(request, page);
}

void api_add_recorded(cJSON *object, const char *key, const char *english, const char *chinese) {
    json_add_text(object, key, english);
    g_autofree char *twin = g_strconcat(key, "_zh", NULL);
    if (chinese && *chinese && g_strcmp0(english, chinese) != 0)
        cJSON_AddStringToObject(object, twin, chinese);
}

void api_add_serial(cJSON *object, int64_t serial) {
    g_autofree char *text = g_strdup_printf("%" G_GINT64_FORMAT, serial);
    cJSON_AddStringToObject(object, "serial", text);
}

static char *kept_text(const Request *request, const char *name, size_t most_bytes) {
    g_autofree char *given = request_text(request, name);
    return g_strstrip(text_clean(span_of(given ?: ""), most_bytes));
}

char *api_person(const Request *request) {
    return kept_text(request, "by", NAME_BYTES);
}

char *api_note(const Request *request) {
    return kept_text(request, "note", NOTE_BYTES);
}

char *api_required_note(Request *request) {
    g_autofree char *note = api_note(request);
    if (!*note)
        request_fail(request, MHD_HTTP_BAD_REQUEST, "say in 'note' what was wrong with the verdict");
    return *note ? g_steal_pointer(&note) : NULL;
}

FleetNode *api_node(Request *request, const Api *api, const char *name) {
    FleetNode *node = fleet_find_node(&api->live->fleet, name);
    if (!node)
        request_fail(request, MHD_HTTP_NOT_FOUND, "unknown node '%s'; 'fdctl nodes' lists the known ones", name);
    return node;
}

// A user whose job's id was taken by another's finds it under that id all the same.
static int64_t find_job(const Request *request, Store *store) {
    int64_t uid = request_only_uid(request);
    g_autoptr(GString) id = g_string_new(request->subject);
    for (;;) {
        int64_t key = store_find_latest_job(store, id->str);
        if (!key || !uid || store_job_uid(store, key) == uid)
            return key;
        job_id_append_user(id, uid);
    }
}

int64_t api_job_by_id(Request *request, const Api *api) {
    int64_t key = find_job(request, api_store(api));
    if (!key && request_only_uid(request))
        request_fail(request, MHD_HTTP_NOT_FOUND, "%s has no job '%s'; 'fdctl jobs' lists yours, and root sees all",
                     request->client->name, request->subject);
    else if (!key)
        request_fail(request, MHD_HTTP_NOT_FOUND, "unknown job '%s'; 'fdctl jobs' lists the known ones",
                     request->subject);
    return key;
}

typedef struct {
    unsigned count;
    int64_t key;
    GString *ids;
} NamedJobs;

static void note_named_job(const JobRecord *job, const char *outline G_GNUC_UNUSED, void *user) {
    NamedJobs *named = user;
    g_string_append_printf(named->ids, "%s'%s'", named->count++ ? ", " : "", job->id);
    named->key = job->key;
}

int64_t api_job(Request *request, const Api *api) {
    const char *name = request->subject;
    // A Slurm epilog asks for every job's number, and must not get the report of another job that has it for a name.
    bool may_be_name = name[strspn(name, "0123456789")] && !find_job(request, api_store(api));
    g_autoptr(GString) ids = g_string_new(NULL);
    NamedJobs named = {.ids = ids};
    JobQuery query = {INT64_MAX,     LISTED_JOBS,  .running = true,
                      .ended = true, .name = name, .only_uid = request_only_uid(request)};
    if (may_be_name)
        store_list_jobs(api_store(api), &query, note_named_job, &named);
    if (named.count <= 1)
        return named.key ?: api_job_by_id(request, api);
    request_fail(request, MHD_HTTP_CONFLICT, "several jobs are named '%s'; give an id, such as %s", name, ids->str);
    return 0;
}
