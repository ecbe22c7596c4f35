// What the handlers of the HTTP API share. docs/api.md describes it.
#pragma once

#include "aggregator/alert/alerts.h"
#include "aggregator/serve/batch.h"
#include "aggregator/serve/router.h"

// Each handler's `user`.
typedef struct {
    Live *live;
    Alerts *alerts;
    Trust *trust;
    IngestCounters ingest;
} Api;

// Each is in the file of its name, and the last lists them all for Router.tables.
extern const Route api_job_routes[], api_report_routes[], api_node_routes[], api_bandwidth_routes[], api_alert_routes[],
    api_sink_routes[], api_token_routes[], api_monitoring_routes[], api_backup_routes[];
extern const Route *const api_routes[];

static inline Store *api_store(const Api *api) {
    return transactions_store(api->live->transactions);
}

// Runs a handler inside a transaction, and holds its reply back until the commit. Replies 503 if that fails.
void api_change(Request *request, Api *api, void (*handle)(Request *request, Api *api));
// Ends a deferred request, with 503 if there is an error or the change that it made was not committed.
void api_finish_change(Request *request, const Api *api, bool committed);
void api_finish_read(Request *request, const GError *error);

// Reads `limit`, the size of a page. Replies 400 and returns false if it is out of range.
bool api_page_size(Request *request, int64_t *limit);
// A listing of up to `limit` + 1 items becomes a page: the extra item goes, and `next` is set to the member `cursor`
// of the last one, or to null if the listing is complete.
void api_reply_page(Request *request, cJSON *page, cJSON *items, int64_t limit, const char *cursor);
// A string, since a JSON number cannot hold every serial.
void api_add_serial(cJSON *object, int64_t serial);

// The node of that name. Replies 404 and returns NULL if there is none.
const FleetNode *api_node(Request *request, const Api *api, const char *name);
// The key of the job that the path names, by any of its ids; of several runs with one id, the latest. Replies 404 and
// returns 0 if there is none.
int64_t api_job_by_id(Request *request, const Api *api);
// The same, or else by a name that no other job has.
int64_t api_job(Request *request, const Api *api);
