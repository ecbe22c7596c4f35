// fdctl check bandwidth
#include <string.h>

#include "agent/parse/tools/hccl_test.h"
#include "aggregator/diagnose/bandwidth/survey.h"
#include "aggregator/diagnose/bandwidth/test_runs.h"
#include "aggregator/report/bandwidth_json.h"
#include "common/log.h"
#include "common/phrase.h"
#include "common/text.h"
#include "fdctl/api/listing.h"

enum { TABLE_COLUMNS = 80 };

static const char description[] = N_("Run a list of checks. Each check passes, fails with the nodes concerned and a "
                                     "remedy, or is unknown because a reading is missing.\n\n"
                                     "Actions:\n"
                                     "bandwidth\tGo through the causes of low bandwidth between servers");

static void run_clear(void *pointer) {
    TestRun *run = pointer;
    g_free((char *)run->file);
    g_strfreev(run->servers);
}

// `argument` is FILE or FILE=SERVER,SERVER...
static bool read_run(const char *argument, GArray *runs, GError **error) {
    const char *equals = g_file_test(argument, G_FILE_TEST_EXISTS) ? NULL : strrchr(argument, '=');
    g_autofree char *path = equals ? g_strndup(argument, (gsize)(equals - argument)) : g_strdup(argument);
    g_autoptr(GString) text = text_read_file(path, error);
    HcclTestResult result;
    if (!text)
        return false;
    if (!hccl_test_read((Span){text->str, text->len}, &result, error)) {
        g_prefix_error(error, "%s: ", path);
        return false;
    }
    if (equals && equals[1]) {
        g_strfreev(result.servers);
        result.servers = g_strsplit(equals + 1, ",", -1);
    }
    TestRun run = {g_utf8_make_valid(path, -1), result.servers, result.largest_bytes, result.peak_gb_per_s};
    g_array_append_val(runs, run);
    return true;
}

// A file that cannot be used is left out. Returns false if that leaves none of those that were given.
static bool read_runs(char **arguments, GArray *runs) {
    for (char **argument = arguments; argument && *argument; argument++) {
        g_autoptr(GError) error = NULL;
        if (!read_run(*argument, runs, &error))
            command_failed(error);
    }
    return !arguments || runs->len;
}

// With saved runs to judge, an aggregator that cannot be reached, or refuses, only leaves the cluster's checks unknown.
static cJSON *check_cluster(const char *job, bool has_runs, GError **error) {
    g_autofree char *path = job ? client_path("jobs", job, "/checks/bandwidth") : g_strdup("/api/v1/checks/bandwidth");
    g_autoptr(GError) failure = NULL;
    cJSON *report = client_call("GET", path, &failure);
    if (report)
        return report;
    bool is_closed =
        g_error_matches(failure, CLIENT_ERROR, 0) || g_error_matches(failure, CLIENT_ERROR, HTTP_FORBIDDEN);
    if (job || !has_runs || !is_closed) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return NULL;
    }
    log_warning("%s", failure->message);
    g_autoptr(Survey) nothing = survey_new();
    g_autoptr(GPtrArray) checks = survey_check(nothing, &(SlowThresholds)SLOW_THRESHOLDS_DEFAULT);
    report = cJSON_CreateObject();
    cJSON_AddArrayToObject(report, "jobs");
    bandwidth_json_add(report, checks);
    return report;
}

static int check_bandwidth(const char *job, char **files, double expected_gb_per_s, bool json) {
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(TestRun));
    g_array_set_clear_func(runs, run_clear);
    if (!read_runs(files, runs))
        return EXIT_FAILED;
    g_autoptr(GError) error = NULL;
    g_autoptr(cJSON) report = check_cluster(job, runs->len, &error);
    if (!report)
        return command_failed(error);
    g_autoptr(GPtrArray) checks = test_runs_check(runs, expected_gb_per_s);
    bandwidth_json_add(report, checks);
    if (json) {
        listing_print_json(report);
    } else {
        json_localize(report, language_get());
        g_autofree char *table = bandwidth_table(report, TABLE_COLUMNS);
        fputs(table, stdout);
    }
    return EXIT_DONE;
}

static int run_check(int argc, char **argv) {
    g_autofree char *job = NULL;
    g_auto(GStrv) files = NULL;
    g_auto(GStrv) operands = NULL;
    double expected_gb_per_s = 0;
    gboolean json = FALSE;
    const GOptionEntry options[] = {
        {"job", 0, 0, G_OPTION_ARG_STRING, &job,
         N_("Check only this job and its nodes (default: all nodes and running jobs)"), "JOB"},
        {"hccl-test", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &files,
         N_("Also judge saved runs of hccl_test, one in each FILE; several may follow. To find a slow server, give "
            "runs on subsets, each with its servers' names"),
         "FILE[=SERVERS]..."},
        {"expected", 0, 0, G_OPTION_ARG_DOUBLE, &expected_gb_per_s,
         N_("With --hccl-test: the peak in GB/s that several servers should reach. A run below 80 percent of it is "
            "slow (default: the best other run)"),
         "GB/S"},
        CLIENT_JSON_FLAG(&json),
        {G_OPTION_REMAINING, 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &operands, NULL, NULL},
        {0},
    };
    if (!client_parse(&argc, &argv, "bandwidth", 0, description, options))
        return EXIT_USAGE;
    if (!operands || strcmp(operands[0], "bandwidth") != 0)
        return command_usage_error("say what to check: 'fdctl check bandwidth'");
    if (operands[1] && !files)
        return command_usage_error("unexpected argument '%s'", operands[1]);
    if (!(expected_gb_per_s >= 0) || (expected_gb_per_s > 0 && !files))
        return command_usage_error("--expected takes a figure over 0, and goes with --hccl-test");
    if (!files)
        return check_bandwidth(job, NULL, 0, json);
    // The option takes one file; the others arrive as operands.
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)files);
    g_strv_builder_addv(builder, (const char **)operands + 1);
    g_auto(GStrv) all_files = g_strv_builder_end(builder);
    return check_bandwidth(job, all_files, expected_gb_per_s, json);
}

FDCTL_COMMAND("check", COMMAND_LIVE, N_("Go through the causes of low bandwidth"), run_check,
              "fdctl check bandwidth --job train-17\n"
              "fdctl check bandwidth --expected 80 --hccl-test \\\n"
              "    all.txt=n1,n2,n3,n4 left.txt=n1,n2 right.txt=n3,n4")
