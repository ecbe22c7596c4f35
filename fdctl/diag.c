// fdctl diag
#include "agent/parse/collected/hardware.h"
#include "aggregator/diagnose/slow/thresholds.h"
#include "common/each.h"
#include "fdctl/command.h"
#include "fdctl/offline/diagnosis.h"
#include "fdctl/offline/job_folders.h"
#include "fdctl/offline/server_folders.h"

static const char *setting_of(const Worker *worker, const char *name) {
    const char *value = g_hash_table_lookup(worker->settings, name);
    return value ? value : "";
}

static cJSON *add_group(cJSON *groups, const Worker *host) {
    cJSON *group = json_append_object(groups);
    if (host) {
        cJSON *json = cJSON_AddObjectToObject(group, "host");
        cJSON_AddStringToObject(json, "log_dir", host->folder);
        cJSON_AddStringToObject(json, "serial_number", setting_of(host, SETTING_SERIAL));
    } else {
        cJSON_AddNullToObject(group, "host");
    }
    cJSON_AddArrayToObject(group, "bmc");
    cJSON_AddArrayToObject(group, "lcne");
    return group;
}

static void add_member(cJSON *group, const Worker *worker) {
    bool is_bmc = worker->role == WORKER_BMC;
    cJSON *json = json_append_object(cJSON_GetObjectItem(group, is_bmc ? "bmc" : "lcne"));
    cJSON_AddStringToObject(json, "slot_id", setting_of(worker, is_bmc ? SETTING_SERVER_INDEX : SETTING_SWITCH_ID));
    cJSON_AddStringToObject(json, "log_dir", worker->folder);
    cJSON_AddStringToObject(json, "serial_number", setting_of(worker, SETTING_SERIAL));
    cJSON_AddStringToObject(json, "board_serial_number", setting_of(worker, SETTING_BOARD_SERIAL));
}

// Which BMC and switch logs belong to which host. A BMC has its host's serial number, and a switch has its BMC's board
// serial number. Those that fit no host are listed last, under a host of null.
static cJSON *super_pod_topology(const GPtrArray *workers) {
    cJSON *topology = cJSON_CreateObject();
    cJSON *groups = cJSON_AddArrayToObject(topology, "super_pod_topo_info");
    g_autoptr(GHashTable) by_serial = g_hash_table_new(g_str_hash, g_str_equal);
    // Hosts come first in `workers`, then BMCs, then switches.
    EACH (const Worker, worker, workers) {
        const char *serial = setting_of(worker, SETTING_SERIAL);
        const char *board = setting_of(worker, SETTING_BOARD_SERIAL);
        cJSON *group = g_hash_table_lookup(by_serial, serial) ?: g_hash_table_lookup(by_serial, board);
        if (!group || worker->role == WORKER_HOST)
            group = add_group(groups, worker->role == WORKER_HOST ? worker : NULL);
        if (worker->role != WORKER_HOST)
            add_member(group, worker);
        g_hash_table_insert(by_serial, (void *)serial, group);
        g_hash_table_insert(by_serial, (void *)board, group);
        g_hash_table_remove(by_serial, "");
    }
    return topology;
}

static bool write_topology(const Diagnosis *diagnosis, const GPtrArray *workers, GError **error) {
    g_autofree char *folder = diagnosis_folder(diagnosis);
    g_autoptr(cJSON) topology = super_pod_topology(workers);
    return !folder || run_write_json(folder, "topo_info.json", topology, error);
}

static bool find_workers(Input *input, const char *path, GError **error) {
    g_autoptr(GPtrArray) files = input_list(input, path, NULL, error);
    if (!files)
        return false;
    if (!input->rules.is_super_pod)
        server_folders_find(input->workers, files, path);
    else if (!server_folders_find_super_pod(input->workers, files, path, error))
        return false;
    job_folders_tidy(input->workers);
    return workers_collect(input->workers, &input->rules.options, path, error);
}

static bool diagnose(Diagnosis *diagnosis, OfflineRun *run, const char *path, bool is_super_pod, GError **error) {
    g_autoptr(Catalog) catalog = run_load_catalog(diagnosis->catalog_file, error);
    if (!catalog)
        return false;
    diagnosis->question.catalog = catalog;
    g_auto(Input) input = input_new(catalog, diagnosis->question.slow, diagnosis->output);
    input.rules.is_super_pod = is_super_pod;
    return find_workers(&input, path, error) && diagnosis_run(diagnosis, run, &input, error) &&
           (!is_super_pod || write_topology(diagnosis, input.workers, error));
}

static int run_diag(int argc, char **argv) {
    g_auto(Diagnosis) diagnosis = {0};
    g_autofree char *input = NULL;
    g_autofree char *scene = NULL;
    gboolean performance = FALSE;
    const GOptionEntry own[] = {
        {"input_path", 'i', 0, G_OPTION_ARG_FILENAME, &input,
         N_("The logs: a folder, an archive, one file, a pipe, or - for standard input"), "PATH"},
        {"performance", 'p', 0, G_OPTION_ARG_NONE, &performance,
         N_("Also look for throttling, lack of CPU and congestion. Parsed logs need 'parse -p' for this"), NULL},
        {"scene", 's', 0, G_OPTION_ARG_STRING, &scene,
         N_("host, or super_pod for logs in PATH/{host,bmc,lcne}/NAME, for which -o also writes topo_info.json "
            "(default: host)"),
         "SCENE"},
    };
    g_autoptr(GArray) flags = g_array_prepend_vals(diagnosis_flags(&diagnosis), own, G_N_ELEMENTS(own));
    SlowThresholds thresholds = SLOW_THRESHOLDS_DEFAULT;
    g_autofree GOptionEntry *slow_flags = slow_threshold_options(&thresholds);
    for (const GOptionEntry *flag = slow_flags; flag->long_name; flag++)
        g_array_append_vals(flags, flag, 1);
    if (!command_parse(&argc, &argv, "-i PATH",
                       N_("Name the root cause of a job's failure from its collected logs. A server's folder may hold "
                          "raw logs, or what 'parse' of fdctl or ascend-fd wrote."),
                       &g_array_index(flags, GOptionEntry, 0)))
        return EXIT_USAGE;
    if (argc > 1)
        return command_usage_error("unexpected argument '%s'", argv[1]);
    if (!input)
        return command_usage_error("name the logs with -i");
    bool is_super_pod = g_strcmp0(scene, "super_pod") == 0;
    if (scene && !is_super_pod && !g_str_equal(scene, "host"))
        return command_usage_error("unknown scene '%s': use host or super_pod", scene);
    g_autoptr(GError) error = NULL;
    if (!slow_thresholds_check(&thresholds, &error))
        return command_usage_error("%s", error->message);
    if (!diagnosis_check_flags(&diagnosis))
        return EXIT_USAGE;

    diagnosis.question.slow = performance ? &thresholds : NULL;
    OfflineRun run = run_start("diag", diagnosis.json);
    diagnose(&diagnosis, &run, input, is_super_pod, &error);
    return diagnosis_finish(&diagnosis, &run, error);
}

FDCTL_COMMAND("diag", COMMAND_OFFLINE, N_("Name the root cause from the logs of a job's servers"), run_diag,
              "fdctl diag -i logs\n"
              "fdctl diag -i logs.tar.gz -p -o result --html report.html")
