#include "fdctl/comm/request.h"

#include "common/error.h"
#include "common/limits.h"
#include "fdctl/comm/matrix.h"
#include "fdctl/command.h"

#define NOT_GIVEN G_MININT

static bool parse_rank_list(Request *request, GError **error) {
    if (!request->rank_list || g_str_equal(request->rank_list, "all"))
        return true;
    request->ranks = g_hash_table_new(NULL, NULL);
    g_auto(GStrv) items = g_strsplit(request->rank_list, ",", -1);
    for (char **item = items; *item; item++) {
        guint64 rank;
        if (!g_ascii_string_to_unsigned(g_strstrip(*item), 10, 0, LIMIT_JOB_RANKS, &rank, NULL))
            return error_set(error, "--rank_list takes rank ids such as 0,1,7, not '%s'", *item);
        g_hash_table_add(request->ranks, GINT_TO_POINTER(rank));
    }
    return true;
}

static bool settle_number(int *value, const char *flag, int least, int otherwise, GError **error) {
    if (*value == NOT_GIVEN)
        *value = otherwise;
    else if (*value < least)
        return error_set(error, "%s must be at least %d", flag, least);
    return true;
}

static bool settle_mode(Request *request, GError **error) {
    bool wants_tables = request->output || request->export_type || request->critical_path;
    if (!request->mode_name && !wants_tables)
        return true;
    g_autofree char *names = mode_names();
    if (!(request->mode = mode_find(request->mode_name ?: "all")))
        return error_set(error, "there is no mode '%s': choose from %s", request->mode_name, names);
    if (request->critical_path && !request->mode->takes_critical_path)
        return error_set(error, "--critical_path goes with the modes communication_time, communication_matrix and all");
    return true;
}

static bool settle(Request *request, GError **error) {
    if (!request->folder)
        return error_set(error, "-d must name the folder that holds the profiles");
    if (request->export_type && !g_str_equal(request->export_type, "db") && !g_str_equal(request->export_type, "text"))
        return error_set(error, "--export_type is db or text, not '%s'", request->export_type);
    if (request->chip && !reference_knows_chip(request->chip))
        return error_set(error, "--chip is Ascend910A or Ascend910B; for another, give --bandwidth");
    if (request->step == -1) // msprof-analyze's way to say "all"
        request->step = NOT_GIVEN;
    return settle_mode(request, error) && parse_rank_list(request, error) &&
           settle_number(&request->rank_id, "--rank_id", 0, NO_RANK, error) &&
           settle_number(&request->step, "--step_id", 0, EVERY_STEP, error) &&
           settle_number(&request->top, "--top_num", 1, request->mode ? (int)request->mode->default_top : 0, error) &&
           (!request->bandwidths || reference_set(&(Reference){0}, request->bandwidths, error));
}

bool request_parse(Request *request, int argc, char **argv) {
    *request = (Request){.rank_id = NOT_GIVEN, .step = NOT_GIVEN, .top = NOT_GIVEN};
    g_autofree char *names = mode_names(), *mode_help = g_strconcat("Write the tables of one of: ", names, NULL);
    const GOptionEntry options[] = {
        {"profiling_path", 'd', 0, G_OPTION_ARG_FILENAME, &request->folder,
         "The folder that holds a profile for each rank", "DIR"},
        {"mode", 'm', 0, G_OPTION_ARG_STRING, &request->mode_name, mode_help, "MODE"},
        {"output_path", 'o', 0, G_OPTION_ARG_FILENAME, &request->output,
         "Where cluster_analysis_output goes (default: the folder of -d)", "DIR"},
        {"export_type", 0, 0, G_OPTION_ARG_STRING, &request->export_type, "db or text (default: as the input)", "TYPE"},
        {"rank_id", 0, 0, G_OPTION_ARG_INT, &request->rank_id,
         "Whose longest operators or critical path to take (default: the first rank)", "N"},
        {"top_num", 0, 0, G_OPTION_ARG_INT, &request->top, "How many operators (default: 10; 15 for slow_link)", "N"},
        {"step_id", 0, 0, G_OPTION_ARG_INT, &request->step, "Only this step", "N"},
        {"rank_list", 0, 0, G_OPTION_ARG_STRING, &request->rank_list, "Only these ranks", "0,1,..."},
        {"critical_path", 0, 0, G_OPTION_ARG_NONE, &request->critical_path,
         "Only the operators on the rank's critical path", NULL},
        {"config", 0, 0, G_OPTION_ARG_FILENAME, &request->config, "A config.json with the bottleneck thresholds",
         "FILE"},
        {"chip", 0, 0, G_OPTION_ARG_STRING, &request->chip, "Ascend910A or Ascend910B (default: as the profile says)",
         "NAME"},
        {"bandwidth", 0, 0, G_OPTION_ARG_STRING, &request->bandwidths, "Reference bandwidths in GB/s", "HCCS=28,..."},
        {"json", 0, 0, G_OPTION_ARG_NONE, &request->json, "Print JSON", NULL},
        {"html", 0, 0, G_OPTION_ARG_FILENAME, &request->html, "Also write a page with charts", "FILE"},
        {"fail-on-fault", 0, 0, G_OPTION_ARG_NONE, &request->fail_on_fault,
         "Exit with status 3 if the verdict has a finding", NULL},
        // So that msprof-analyze's command lines work as they are.
        {"agent", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &request->json, NULL, NULL},
        {"force", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &request->force, NULL, NULL},
        {0},
    };
    if (!command_parse(&argc, &argv, "-d DIR",
                       "Find slow ranks and slow links in profile data.\n"
                       "With only -d, print the verdict and write nothing. -m and -o write msprof-analyze's tables.",
                       options))
        return false;
    g_autoptr(GError) error = NULL;
    if (argc > 1 ? error_set(&error, "unexpected argument '%s'", argv[1]) : settle(request, &error))
        return true;
    command_usage_error("%s", error->message);
    return false;
}

void request_clear(Request *request) {
    char *strings[] = {request->folder,      request->mode_name,  request->output,
                       request->export_type, request->rank_list,  request->config,
                       request->chip,        request->bandwidths, request->html};
    for (size_t i = 0; i < G_N_ELEMENTS(strings); i++)
        g_free(strings[i]);
    g_clear_pointer(&request->ranks, g_hash_table_unref);
}
