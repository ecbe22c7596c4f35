#include "fdctl/offline/source_flags.h"

#include "fdctl/command.h"
#include "fdctl/offline/copies.h"
#include "fdctl/offline/job_folders.h"
#include "fdctl/offline/server_folders.h"

static const struct {
    const char *flag, *kind, *help;
} sources[] = {
    {"train_log", "train_log", N_("Console logs of any name; several files or folders may follow")},
    {"input_path", NULL,
     N_("One server's collected logs: a folder, an archive, one file, a pipe, or - for standard input. Another source "
        "option overrides its kind of log")},
    {"process_log", "process_log", N_("CANN's plog-PID_*.log and device-PID_*.log, and rank tables")},
    {"device_log", "device_log", N_("What msnpureport exports under slog/ and hisi_logs/")},
    {"env_check", "env_check",
     N_("npu_info_before.txt and npu_info_after.txt; with -p, also npu_*_details.csv and host_metrics_*.json")},
    {"host_log", "host_log",
     N_("messages*, syslog, kern.log, dmesg*, sysmonitor.log, vmcore-dmesg.txt and dmidecode.txt")},
    {"dl_log", "dl_log",
     N_("MindCluster's logs: devicePlugin*, noded*, volcano-scheduler*, volcano-controller*, npu-exporter*, "
        "runtime-run*, hook-run* and ttp_log*")},
    {"mindie_log", "mindie_log", N_("MindIE's mindie-*.log and mindie_cluster_log/")},
    {"pymotor_vllm_log", "pymotor_vllm_log", N_("The pod logs vllm-*.log and mindie-motor-*.log")},
    {"amct_log", "amct_log", N_("AMCT's amct*.log")},
    {"bmc_log", "bmc_log", N_("A BMC's dump: AppDump/, DeviceDump/, LogDump/, fruinfo.txt and mdb_info.log")},
    {"lcne_log", "lcne_log",
     N_("A switch's dump: log.log, log_N_TIME.log, devm_bddrvadp.log and diag_display_info.txt")},
    {"bus_log", "lcne_log", N_("The same as --lcne_log")},
    {"custom_log", "custom_log", N_("Files that 'fdctl config' describes")},
};

// Places in `sources`.
enum { TRAIN_LOG, INPUT_PATH };

struct SourceFlags {
    GStrv paths[G_N_ELEMENTS(sources)];
};

SourceFlags *source_flags_new(void) {
    return g_new0(SourceFlags, 1);
}

void source_flags_free(SourceFlags *flags) {
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++)
        g_strfreev(flags->paths[i]);
    g_free(flags);
}

static bool take_operands(SourceFlags *flags, int count, char **operands) {
    if (!flags->paths[TRAIN_LOG]) {
        command_usage_error("unexpected argument '%s'", operands[0]);
        return false;
    }
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    g_strv_builder_addv(paths, (const char **)flags->paths[TRAIN_LOG]);
    for (int i = 0; i < count; i++)
        g_strv_builder_add(paths, operands[i]);
    g_strfreev(flags->paths[TRAIN_LOG]);
    flags->paths[TRAIN_LOG] = g_strv_builder_end(paths);
    return true;
}

bool source_flags_parse(SourceFlags *flags, int argc, char **argv, const char *description,
                        const GOptionEntry *options) {
    g_autoptr(GArray) entries = g_array_new(TRUE, TRUE, sizeof(GOptionEntry));
    for (; options->long_name; options++)
        g_array_append_vals(entries, options, 1);
    const GOptionEntry heading = HELP_HEADING(N_("Source options (give at least one; each may repeat):"));
    g_array_append_val(entries, heading);
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        GOptionEntry entry = {sources[i].flag,  i == INPUT_PATH ? 'i' : 0, 0,     G_OPTION_ARG_FILENAME_ARRAY,
                              &flags->paths[i], sources[i].help,           "PATH"};
        g_array_append_val(entries, entry);
    }
    if (!command_parse(&argc, &argv, "", description, &g_array_index(entries, GOptionEntry, 0)))
        return false;
    if (argc > 1)
        return take_operands(flags, argc - 1, argv + 1);
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        if (flags->paths[i])
            return true;
    }
    command_usage_error("name the logs with -i or a source flag such as --process_log");
    return false;
}

// One server's logs may well lie in several subfolders, so only those that are named like servers count as such.
static void part_by_server_folders(Input *input, const char *path) {
    const GPtrArray *files = ((Worker *)input->workers->pdata[0])->files;
    if (!server_folders_are_named(files, path))
        return;
    server_folders_find(input->workers, files, path);
    g_ptr_array_remove_index(input->workers, 0);
    job_folders_tidy(input->workers);
}

bool source_flags_add_worker(const SourceFlags *flags, Input *input, GError **error) {
    Worker *worker = worker_add(input->workers, "worker-local", NULL);
    g_autoptr(GString) places = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(sources); i++) {
        for (char **path = flags->paths[i]; path && *path; path++) {
            g_autoptr(GPtrArray) files = input_list(input, *path, sources[i].kind, error);
            if (!files)
                return false;
            g_ptr_array_extend(worker->files, files, NULL, NULL);
            g_string_append_printf(places, "%s%s", places->len ? ", " : "", *path);
        }
    }
    if (flags->paths[INPUT_PATH] && g_str_equal(places->str, flags->paths[INPUT_PATH][0]))
        part_by_server_folders(input, places->str);
    worker_drop_copies(input->workers->pdata[0]);
    return workers_collect(input->workers, &input->rules.options, places->str, error);
}
