#include "aggregator/report/html.h"

#include "aggregator/report/html_shell.h"
#include "common/file_write.h"

enum { MOST_KEY_LOGS = 256 };

extern const EmbeddedFile embedded_aggregator_report_assets[];

static const char *const files[] = {
    "page.css",    "wait_graph.css", "fleet.css",   "words.js",     "links.js",      "parts.js",      "selection.js",
    "visits.js",   "axis.js",        "plot.js",     "wait_fold.js", "wait_graph.js", "verdict.js",    "timeline.js",
    "faults.js",   "slow.js",        "progress.js", "job.js",       "api.js",        "connection.js", "watch.js",
    "listings.js", "grid.js",        "service.js",  "actions.js",   "overview.js",   "search.js",     "period.js",
    "job_list.js", "chart.js",       "fleet.js",    "live_job.js",  "device.js",     "main.js",       NULL,
};

static const HtmlPage live_page = {
    .title = "faultd", .assets = embedded_aggregator_report_assets, .files = files, .fetches = true};

char *html_live_page(void) {
    return html_shell_render(&live_page);
}

char *html_live_policy(void) {
    return html_shell_policy(&live_page);
}

// Every victim of a large job has much the same line, and together they would make the file too big for a ticket.
static void drop_surplus_key_logs(cJSON *report) {
    const cJSON *faults = json_get(json_get(report, "Knowledge_Graph"), "fault"), *fault;
    cJSON_ArrayForEach (fault, faults) {
        cJSON *places = cJSON_GetObjectItemCaseSensitive(fault, "event_attr");
        const cJSON *last_kept = cJSON_GetArrayItem(places, MOST_KEY_LOGS - 1);
        while (last_kept && last_kept->next)
            cJSON_Delete(cJSON_DetachItemViaPointer(places, last_kept->next));
    }
}

bool html_save_reports(const char *path, cJSON *reports, GError **error) {
    for (cJSON *report = reports->child; report; report = report->next)
        drop_surplus_key_logs(report);
    g_autofree char *printed = cJSON_PrintUnformatted(reports), *json = g_utf8_make_valid(printed, -1);
    HtmlPage page = live_page;
    page.data_json = json;
    page.fetches = false;
    page.saved_us = g_get_real_time();
    g_autofree char *html = html_shell_render(&page);
    return file_write(path, span_of(html), G_FILE_SET_CONTENTS_NONE, 0640, error);
}
