// fdctl report
#include "aggregator/report/html.h"
#include "common/error.h"
#include "common/walltime.h"
#include "fdctl/api/listing.h"
#include "fdctl/report_print.h"

enum { POLL_US = 100000, HTTP_NOT_FOUND = 404, UNSET = INT_MIN };

typedef struct {
    const char *job;
    int attempt, revision;
    const char *instance;
    gboolean performance, full;
    bool brief; // enough for the table
} ReportQuery;

// The job may not have started yet, and the aggregator may restart meanwhile.
static bool wait_for_end(const char *job, double seconds, GError **error) {
    g_autofree char *path = client_path("jobs", job, "");
    int64_t started_us = g_get_monotonic_time();
    for (bool reached = false;; reached = true, g_usleep(POLL_US)) {
        g_autoptr(GError) failure = NULL;
        g_autoptr(cJSON) state = client_call("GET", path, &failure);
        if (g_str_equal(json_string(state, "state", ""), "ended"))
            return true;
        bool is_late = (double)(g_get_monotonic_time() - started_us) >= seconds * US_PER_S;
        bool may_pass = g_error_matches(failure, CLIENT_ERROR, HTTP_NOT_FOUND) ||
                        (reached && g_error_matches(failure, CLIENT_ERROR, 0));
        if (failure && (is_late || !may_pass)) {
            g_propagate_error(error, g_steal_pointer(&failure));
            return false;
        }
        if (is_late)
            return error_set(error, "job '%s' still runs after %g s; leave out --wait for its provisional report", job,
                             seconds);
    }
}

static void add_number(GString *path, const char *name, int number) {
    g_autofree char *text = g_strdup_printf("%d", number);
    if (number != UNSET)
        client_add_parameter(path, name, text);
}

static cJSON *fetch(const ReportQuery *query, const char *instance, GError **error) {
    g_autofree char *base = client_path("jobs", query->job, "/report");
    g_autoptr(GString) path = g_string_new(base);
    add_number(path, "attempt", query->attempt);
    add_number(path, "revision", query->revision);
    if (instance)
        client_add_parameter(path, "instance", instance);
    if (query->performance)
        client_add_parameter(path, "performance", "1");
    if (query->brief)
        client_add_parameter(path, "brief", "1");
    return client_call("GET", path->str, error);
}

// Appends the report of each instance that the first of `reports` lists.
static bool fetch_instances(const ReportQuery *query, cJSON *reports, GError **error) {
    const cJSON *names = json_get(json_get(reports->child, "Verdict"), "instances"), *name;
    cJSON_ArrayForEach (name, names) {
        cJSON *report = fetch(query, cJSON_GetStringValue(name), error);
        if (!report)
            return false;
        cJSON_AddItemToArray(reports, report);
    }
    return true;
}

static int show(const ReportQuery *query, bool json, const char *html, bool fail_on_fault) {
    g_autoptr(GError) error = NULL;
    cJSON *report = fetch(query, query->instance, &error);
    if (!report)
        return command_failed(error);
    g_autoptr(cJSON) reports = cJSON_CreateArray();
    cJSON_AddItemToArray(reports, report);
    bool with_instances = (html || !json) && !query->instance && query->revision == UNSET;
    if (with_instances && !fetch_instances(query, reports, &error))
        return command_failed(error);
    if (json)
        listing_print_json(report);
    else
        reports_print(reports, query->full ? TABLE_FULL : TABLE_SCREEN);
    if (html && !html_save_reports(html, reports, &error))
        return command_failed(error);
    return fail_on_fault && report_shows_fault(report) ? EXIT_FAULT_FOUND : EXIT_DONE;
}

static int run_report(int argc, char **argv) {
    ReportQuery query = {.attempt = UNSET, .revision = UNSET};
    gboolean json = FALSE, fail_on_fault = FALSE;
    double wait_s = UNSET;
    g_autofree char *instance = NULL, *html = NULL;
    const GOptionEntry options[] = {
        {"wait", 0, 0, G_OPTION_ARG_DOUBLE, &wait_s,
         N_("First wait up to this long for the job to end, and fail if it still runs"), "SECONDS"},
        {"attempt", 0, 0, G_OPTION_ARG_INT, &query.attempt,
         N_("Report on this attempt of a restarted job, from 1 (default: the latest)"), "N"},
        {"instance", 0, 0, G_OPTION_ARG_FILENAME, &instance, N_("Report only on this inference instance"), "NAME"},
        {"revision", 0, 0, G_OPTION_ARG_INT, &query.revision,
         N_("Show this revision of the report, from 1; late evidence makes a new one (default: the latest)"), "N"},
        {"performance", 'p', 0, G_OPTION_ARG_NONE, &query.performance, N_("Also look for reasons why the job is slow"),
         NULL},
        {"fail-on-fault", 0, 0, G_OPTION_ARG_NONE, &fail_on_fault,
         N_("Exit with status 3 unless the verdict is healthy or cancelled"), NULL},
        {"full", 0, 0, G_OPTION_ARG_NONE, &query.full,
         N_("Print every section, ascend-fd's table included, and not just one screen"), NULL},
        HTML_REPORT_FLAG(&html),
        CLIENT_JSON_FLAG(&json),
        {0},
    };
    if (!client_parse(&argc, &argv, "JOB", 1,
                      N_("Show what went wrong in a job, the evidence, and what to do. A running job has a provisional "
                         "report.\n\n"
                         "JOB is an id from 'fdctl jobs', or a name that only one job has. For runs that are listed as "
                         "ID~N, the plain ID means the latest."),
                      options))
        return EXIT_USAGE;
    if ((query.attempt != UNSET && query.attempt < 1) || (query.revision != UNSET && query.revision < 1))
        return command_usage_error("attempts and revisions are numbered from 1");
    if (wait_s != UNSET && !(wait_s >= 0))
        return command_usage_error("--wait takes a number of seconds");
    query.job = argv[1];
    query.brief = !json && !html;
    query.instance = instance;
    g_autoptr(GError) error = NULL;
    if (wait_s != UNSET && !wait_for_end(query.job, wait_s, &error))
        return command_failed(error);
    return show(&query, json, html, fail_on_fault);
}

FDCTL_COMMAND("report", COMMAND_LIVE, N_("Show a job's verdict, evidence and action"), run_report,
              "fdctl report train-17\n"
              "fdctl report train-17 --wait 60 --html train-17.html")
