// fdctl diag
#include "aggregator/diagnose/slow/thresholds.h"
#include "fdctl/command.h"
#include "fdctl/offline/diagnosis.h"
#include "fdctl/offline/super_pod.h"
#include "fdctl/offline/worker.h"

static bool write_topology(const Diagnosis *diagnosis, const GPtrArray *workers, GError **error) {
    g_autofree char *folder = diagnosis_folder(diagnosis);
    g_autoptr(cJSON) topology = super_pod_topology(workers);
    return !folder || run_write_json(folder, "topo_info.json", topology, error);
}

static bool diagnose(Diagnosis *diagnosis, OfflineRun *run, const char *input, bool is_super_pod, GError **error) {
    g_autoptr(Catalog) catalog = run_load_catalog(diagnosis->catalog_file, error);
    if (!catalog)
        return false;
    diagnosis->options.catalog = catalog;
    CollectedOptions options = {.catalog = catalog, .performance = diagnosis->options.slow, .read = folder_read};
    g_autoptr(GPtrArray) workers = worker_array_new();
    bool found = is_super_pod ? workers_find_super_pod(workers, input, &options, error)
                              : workers_find(workers, input, diagnosis->output, &options, error);
    return found && workers_require_logs(workers, input, error) && diagnosis_run(diagnosis, run, workers, error) &&
           (!is_super_pod || write_topology(diagnosis, workers, error));
}

static int run_diag(int argc, char **argv) {
    g_auto(Diagnosis) diagnosis = {0};
    g_autofree char *input = NULL;
    g_autofree char *scene = NULL;
    gboolean performance = FALSE;
    const GOptionEntry own[] = {
        {"input_path", 'i', 0, G_OPTION_ARG_FILENAME, &input, "A folder for each server, or one server's folder",
         "DIR"},
        {"performance", 'p', 0, G_OPTION_ARG_NONE, &performance,
         "Also look for throttling, CPU preemption and congestion", NULL},
        {"scene", 's', 0, G_OPTION_ARG_STRING, &scene, "host (default), or super_pod for DIR/{host,bmc,lcne}/NAME",
         "SCENE"},
    };
    g_autoptr(GArray) flags = g_array_prepend_vals(diagnosis_flags(&diagnosis), own, G_N_ELEMENTS(own));
    SlowThresholds thresholds = SLOW_THRESHOLDS_DEFAULT;
    g_autofree GOptionEntry *slow_flags = slow_threshold_options(&thresholds);
    for (const GOptionEntry *flag = slow_flags; flag->long_name; flag++)
        g_array_append_vals(flags, flag, 1);
    if (!command_parse(&argc, &argv, "",
                       "Name the root cause of a job's failure from its collected logs.\n"
                       "A server's folder may hold raw logs, or what 'parse' of fdctl or ascend-fd wrote.",
                       &g_array_index(flags, GOptionEntry, 0)))
        return EXIT_USAGE;
    if (argc > 1)
        return command_usage_error("unexpected argument '%s'", argv[1]);
    if (!input)
        return command_usage_error("name the folder of logs with -i");
    bool is_super_pod = g_strcmp0(scene, "super_pod") == 0;
    if (scene && !is_super_pod && !g_str_equal(scene, "host"))
        return command_usage_error("unknown scene '%s': use host or super_pod", scene);
    g_autoptr(GError) error = NULL;
    if (!slow_thresholds_check(&thresholds, &error))
        return command_usage_error("%s", error->message);
    if (!diagnosis_check_flags(&diagnosis))
        return EXIT_USAGE;

    diagnosis.options.slow = performance ? &thresholds : NULL;
    OfflineRun run = run_start("diag", diagnosis.json);
    diagnose(&diagnosis, &run, input, is_super_pod, &error);
    return diagnosis_finish(&diagnosis, &run, error);
}

FDCTL_COMMAND("diag", COMMAND_OFFLINE, "Name the root cause from the logs of a job's servers", run_diag)
