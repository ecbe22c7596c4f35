// What the handlers of the HTTP API share. docs/api.md describes it.
#pragma once

#include "aggregator/act/acting.h"
#include "aggregator/alert/alerts.h"
#include "aggregator/serve/batch.h"
#include "aggregator/serve/request.h"

typedef struct {
    Live *live;
    Alerts *alerts;
    Acting *acting;
    Trust *trust;
    IngestCounters ingest;
    QuotaRefusals refusals;
} Api;

typedef void (*RequestHandler)(Request *request, const Api *api);

typedef struct {
    const char *method; // a GET route also answers HEAD
    const char *path;   // one `*` may stand for one segment
    Access access;      // with ACCESS_OWN, the handler must keep to request_only_uid
    RequestHandler handle;
} Route;

// Each is in the file of its name, and ends with a route without a path. `api_routes` lists them all, up to a NULL.
extern const Route api_job_routes[], api_report_routes[], api_stack_routes[], api_node_routes[], api_bandwidth_routes[],
    api_alert_routes[], api_sink_routes[], api_token_routes[], api_monitoring_routes[], api_backup_routes[],
    api_service_routes[], api_action_routes[], api_fleet_routes[], api_node_check_routes[];
extern const Route *const api_routes[];

static inline Store *api_store(const Api *api) {
    return transactions_store(api->live->transactions);
}

// Runs a handler inside a transaction, and holds its reply back until the commit. Replies 503 if that fails.
void api_change(Request *request, const Api *api, RequestHandler handle);
// The same for a request that is deferred already.
void api_change_deferred(Request *request, const Api *api, RequestHandler handle);
// Ends a deferred request, with 503 if there is an error or the change that it made was not committed.
void api_finish_change(Request *request, const Api *api, bool committed);
void api_finish_read(Request *request, const GError *error);

// Reads `limit`, the size of a page. Replies 400 and returns false if it is out of range.
bool api_page_size(Request *request, int64_t *limit);
// A listing of up to `limit` + 1 items becomes a page: the extra item goes, and `next` is set to the member `cursor`
// of the last one, or to null if the listing is complete.
void api_reply_page(Request *request, cJSON *page, cJSON *items, int64_t limit, const char *cursor);
// Adds a text that was stored in both languages, or null for an empty one.
void api_add_recorded(cJSON *object, const char *key, const char *english, const char *chinese);
// A string, since a JSON number cannot hold every serial.
void api_add_serial(cJSON *object, int64_t serial);

// The parameters `by` and `note` as they are kept; empty without them. Free them with g_free.
char *api_person(const Request *request);
char *api_note(const Request *request);
// Replies 400 and returns NULL without one.
char *api_required_note(Request *request);

// The node of that name. Replies 404 and returns NULL if there is none.
FleetNode *api_node(Request *request, const Api *api, const char *name);
// The key of the job that the path names, by any of its ids; of several runs with one id, the latest. Replies 404 and
// returns 0 if there is none that the client may see.
int64_t api_job_by_id(Request *request, const Api *api);
// The same, or else by a name that no other job has.
int64_t api_job(Request *request, const Api *api);
