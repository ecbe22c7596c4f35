// The HTTP API. docs/api.md describes it.
#pragma once

#include "aggregator/alert/alerts.h"
#include "aggregator/serve/http.h"

void api_add_routes(Http *http, Core *core, Trust *trust, Alerts *alerts);

// The handlers of each table get the Core, but those of api_token_routes the Trust.
extern const Route api_job_routes[], api_report_routes[], api_node_routes[], api_monitoring_routes[],
    api_backup_routes[], api_token_routes[], api_bandwidth_routes[], api_port_routes[];
// These get the Alerts.
extern const Route api_alert_routes[], api_sink_routes[];
extern const Route page_routes[];

// Reads `limit`, the size of a page. Replies 400 and returns false if it is out of range.
bool api_page_size(Request *request, int64_t *limit);
// A listing of up to `limit` + 1 items becomes a page: the extra item goes, and `next` is set to the member `cursor`
// of the last one, or to null if the listing is complete.
void api_reply_page(Request *request, cJSON *page, cJSON *items, int64_t limit, const char *cursor);
// A string, since a JSON number cannot hold every serial.
void api_add_serial(cJSON *object, int64_t serial);

// The node that the path names. Replies 404 and returns NULL if there is none.
const FleetNode *api_node(Request *request, const Core *core);
// The key of the job that the path names. Replies 404 and returns 0 if there is none.
int64_t api_job_key(Request *request, Core *core);
void api_fail_unwritable(Request *request, const Core *core);
