#include "agent/parse/collected/layout.h"

#include <fnmatch.h>
#include <string.h>

#include "common/plog_path.h"
#include "common/source.h"
#include "common/walltime.h"

#define DIGITS "+([0-9])"
#define TWO "[0-9][0-9]"
#define PACKED "@(gz|tgz|zip|xz|txz|bz2|tbz|tbz2|zst|tzst|tar|lz|lz4|lzma|lzo|7z|rar|z)"
#define ROTATED "?([.-][0-9]*)"
#define DOCUMENTS                                                                                                          \
    "@(@(readme|license|licence|notice|copying|authors|changelog|changes|todo|faq|requirements|constraints|"               \
    "cmakelists|"                                                                                                          \
    "makefile|dockerfile|containerfile|vocab|merges|corpus|hostfile|diag_report)*|label?(s)?(.*)|*@(使用|安装|部署)" \
    "说明*|说明?(.*)|version?(.*))"
#define SOURCE_AND_DATA_FOLDERS "@(dataset?(s)|corpus|src|doc?(s)|conf|config?(s)|tokenizer|__pycache__|kernel_meta*)"
#define OTHER_EXTENSIONS                                                                                               \
    "py pyc pyi ipynb sh bash bat ps1 sbatch slurm c cc cpp cce cu h hpp go rs java js ts lua pl mk cmake patch diff " \
    "proto json jsonl yaml yml toml ini cfg conf config env xml properties lock pid info md rst tex html htm css pdf " \
    "doc docx xls xlsx ppt pptx csv tsv parquet arrow mindrecord tfrecord idx db sqlite npy npz pkl h5 pt pth ckpt "   \
    "safetensors bin onnx om air pb pbtxt ir dot model tiktoken so o a whl jar deb rpm png jpg jpeg gif svg mp4 wav "  \
    "pem key crt swp"

// Patterns are those of the shell with extglob, in any letter case. The first row that fits decides. A row asks for a
// folder only where the name says too little, because people rename and flatten what they collect.
static const FileType types[] = {
    {NULL, "*/@(fault_diag_result|.git|__MACOSX)/*", NULL, FORMAT_LOG, NULL},
    {NULL, "*/security/*", "@(plog|device|mindie)-*", FORMAT_LOG, NULL},
    {NULL, NULL, "._*", FORMAT_LOG, NULL},
    {"*", NULL, "*." PACKED, FORMAT_ARCHIVE, ""},

    {"process_log", NULL, "plog-" DIGITS "_*.@(log|txt)" ROTATED, FORMAT_PROCESS_LOG, SOURCE_PLOG},
    {"device_log", "*/dev-os-*/device-[0-9]*", "*", FORMAT_LOG, SOURCE_NPU_DEVICE},
    {"device_log", "*/dev-os-*/@(device-os|event)/*", "*", FORMAT_LOG, SOURCE_NPU_OS},
    {"device_log", NULL, "@(device-os|event)_" DIGITS ".log", FORMAT_LOG, SOURCE_NPU_OS},
    {"process_log", NULL, "device-" DIGITS "_*.@(log|txt)" ROTATED, FORMAT_PROCESS_LOG, SOURCE_DEVICE_PLOG},
    {"device_log", NULL, "host_kernel.log", FORMAT_LOG, SOURCE_NPU_HOST},
    {"device_log", "*/@(hisi_logs|device-[0-9]*)/*", "@(history.log|kernel.log|ts.log|os_info.txt|hbm.txt)", FORMAT_LOG,
     SOURCE_NPU_HISTORY},
    {"device_log", "*/hisi_logs/", "device_info.txt", FORMAT_DEVICE_TABLE, SOURCE_NPU_HISTORY},
    {NULL, "*/@(dev-os-*|hisi_logs|slog)/*", NULL, FORMAT_LOG, NULL},

    {"bmc_log", NULL, "@(fruinfo.txt|mdb_info.log)", FORMAT_HARDWARE, SOURCE_BMC},
    {"bmc_log", "*/AppDump/*", "*.log", FORMAT_LOG, "BMCAppDumpLog"},
    {"bmc_log", "*/DeviceDump/*", "*.log", FORMAT_LOG, "BMCDeviceDumpLog"},
    {"bmc_log", "*/LogDump/*", "@(*remote_log*|*.log)", FORMAT_LOG, SOURCE_BMC},
    {"bmc_log", "*/bmc_log/*", "*remote_log*", FORMAT_LOG, SOURCE_BMC},
    {"lcne_log", NULL, "diag_display_info.txt", FORMAT_HARDWARE, SOURCE_LCNE},
    {"lcne_log", NULL, "@(log_" DIGITS "_" DIGITS "|devm_bddrvadp).log", FORMAT_LOG, SOURCE_LCNE},
    {"lcne_log", "*/@(lcne|bus)?(_log)/*", "*log.log", FORMAT_LOG, SOURCE_LCNE},
    {NULL, "*/@(bmc_log|lcne_log|bus_log|dump_info)/*", NULL, FORMAT_LOG, NULL},

    {"host_log", NULL, "@(messages*|syslog" ROTATED "|kern.log" ROTATED ")", FORMAT_LOG, SOURCE_OS},
    {"host_log", NULL, "vmcore-dmesg.txt", FORMAT_LOG, SOURCE_VMCORE},
    {"host_log", NULL, "dmesg*", FORMAT_LOG, SOURCE_DMESG},
    {"host_log", NULL, "sysmonitor.log" ROTATED, FORMAT_LOG, SOURCE_SYSMON},
    {"host_log", NULL, "dmidecode.txt", FORMAT_HARDWARE, SOURCE_OS},

    {"env_check", NULL, "npu_info_@(before|after).txt", FORMAT_NPU_INFO, SOURCE_NPU_INFO},
    {"env_check", NULL, "@(npu_?(smi_)" DIGITS "_details.csv|host_metrics_" DIGITS ".json)", FORMAT_METRICS,
     SOURCE_METRICS},

    {"dl_log", NULL, "devicePlugin*.log", FORMAT_LOG, SOURCE_DEVICE_PLUGIN},
    {"dl_log", NULL, "noded*.log", FORMAT_LOG, SOURCE_NODED},
    {"dl_log", NULL, "volcano-scheduler*.log", FORMAT_LOG, SOURCE_VOLCANO_SCHEDULER},
    {"dl_log", NULL, "volcano-controller*.log", FORMAT_LOG, SOURCE_VOLCANO_CONTROLLER},
    {"dl_log", NULL, "@(runtime|hook)-run*.log", FORMAT_LOG, SOURCE_DOCKER_RUNTIME},
    {"dl_log", NULL, "npu-exporter*.log", FORMAT_LOG, SOURCE_NPU_EXPORTER},
    {"dl_log", NULL, "ttp_log*", FORMAT_LOG, SOURCE_MINDIO},

    {"pymotor_vllm_log", NULL, "@(vllm|mindie-motor)-*.log", FORMAT_LOG, SOURCE_VLLM},
    {"mindie_log", "*/mindie_cluster_log/*", "*", FORMAT_LOG, SOURCE_MINDIE},
    {"mindie_log", NULL, "mindie-!(cert*).log", FORMAT_LOG, SOURCE_MINDIE},
    {"amct_log", NULL, "amct*.log", FORMAT_LOG, SOURCE_AMCT},
    {"process_log", NULL, "@(hccl|hccl_*|*_hccl|*rank?(_|-)table*).json", FORMAT_RANK_TABLE, SOURCE_RANK_TABLE},

    {NULL, NULL, "faultd-events.bin", FORMAT_EVENTS, ""},
    {NULL, NULL, "plog-parser-" DIGITS "*.log", FORMAT_CLEANED_PLOG, SOURCE_PLOG},
    {NULL, NULL, "*rc-parser.json", FORMAT_CLEANED_RANKS, SOURCE_PLOG},
    {NULL, NULL, "*kg-parser.json", FORMAT_CLEANED_FAULTS, ""},
    {NULL, NULL, "*kg-analyzer.json", FORMAT_CLEANED_CAUSES, ""},
    {NULL, NULL, "device_ip_info.json", FORMAT_CLEANED_ADDRESSES, ""},
    {NULL, NULL, "server-info.json", FORMAT_CLEANED_SERVER, ""},
    {NULL, NULL, "mindie-cluster-info.json", FORMAT_CLEANED_INSTANCES, ""},
    {NULL, NULL, "@(nad_clean|nic_clean|process_" DIGITS ").csv", FORMAT_METRICS, SOURCE_METRICS},

    {"train_log", NULL, "@(console|output|nohup|log).@(log|out|txt)", FORMAT_LOG, SOURCE_CONSOLE},
    {NULL, "*/@(dl_log|mindx-dl|environment_check|mindie/log)/*", NULL, FORMAT_LOG, NULL},
    {"train_log", NULL, "@(*.@(log|out|err)" ROTATED "|*.log.@(info|warn*|error)|*.[oe]" DIGITS "|std@(out|err)*)",
     FORMAT_LOG, SOURCE_CONSOLE},
    {NULL, NULL, DOCUMENTS, FORMAT_LOG, NULL},
    {NULL, "*/" SOURCE_AND_DATA_FOLDERS "/", NULL, FORMAT_LOG, NULL},
    {"train_log", NULL, "*@(rank|worker|train|log|console|out|err)*.txt", FORMAT_LOG, SOURCE_CONSOLE},
};

// What --train_log names is a console whatever it is called.
const FileType layout_console = {"train_log", NULL, "*", FORMAT_LOG, SOURCE_CONSOLE};

static bool matches(const char *pattern, const char *text) {
    return !pattern || fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

static const char *name_of(const char *path) {
    return span_basename(span_of(path)).at;
}

// A source flag may point into the middle of a tree, so the folders above it count too.
static char *folder_of(const FolderFile *file, const char *kind) {
    const char *path = kind ? file->path : file->relative;
    return g_strdup_printf("/%s/%.*s", kind ? kind : "", (int)(name_of(path) - path), path);
}

static const FileType *find_row(const FolderFile *file, const char *kind) {
    const char *name = name_of(file->relative);
    g_autofree char *folder = folder_of(file, kind);
    for (const FileType *type = types; type < types + G_N_ELEMENTS(types); type++) {
        bool is_wanted = !kind || (type->kind && (g_str_equal(type->kind, kind) || *type->kind == '*'));
        if (is_wanted && matches(type->name, name) && matches(type->folder, folder))
            return type;
    }
    return NULL;
}

static const FileType *find_type(const FolderFile *file, const char *kind) {
    const FileType *type = find_row(file, kind);
    return type && type->source ? type : NULL;
}

bool layout_may_be_console(const FolderFile *file) {
    const char *name = name_of(file->relative);
    g_auto(GStrv) parts = g_strsplit(name, ".", -1);
    unsigned last = g_strv_length(parts);
    // A longer number is a job's, as in run.sh.4711.
    while (last > 2 && matches("@(bak|old|orig|[0-9]|" TWO ")", parts[last - 1]))
        last--;
    g_autofree char *extension = last > 1 ? g_strconcat(" ", parts[last - 1], " ", NULL) : NULL;
    return *name != '.' && !(extension && strcasestr(" " OTHER_EXTENSIONS " ", extension)) && !find_row(file, NULL);
}

bool layout_is_ambiguous(const FolderFile *file, const FileType *type) {
    return type && g_str_equal(type->source, SOURCE_OS) && matches("messages*.@(txt|log|out)", name_of(file->relative));
}

bool layout_is_clutter(const char *path) {
    static const char *const folders[] = {"__MACOSX", ".git", "fault_diag_result"};
    for (Span rest = span_of(path), name; span_split(&rest, '/', &name);) {
        for (size_t i = 0; i < G_N_ELEMENTS(folders); i++)
            if (span_is(name, folders[i]))
                return true;
        if (span_starts(name, "._") || span_is(name, ".DS_Store"))
            return true;
    }
    return false;
}

char *layout_unpacked_path(const char *path) {
    char *stem = g_strdup(path);
    while (matches("?*." PACKED, name_of(stem)))
        *strrchr(stem, '.') = '\0';
    return stem;
}

const FileType *layout_file_type(const FolderFile *file, const char *kind) {
    if (g_strcmp0(kind, layout_console.kind) != 0)
        return find_type(file, kind);
    // A folder of consoles often holds the other logs as well.
    const FileType *type = find_type(file, NULL);
    if (type && (type->format == FORMAT_ARCHIVE || g_str_equal(type->source, SOURCE_CONSOLE)))
        return type;
    bool is_plain_text = !type && !strchr(file->relative, '/') && matches("*.txt", file->relative);
    return file->was_named || is_plain_text ? &layout_console : NULL;
}

// The source of the one log that an archive holds, by its name. Else that of the host if it lies among the server's
// own logs, or "" if it may hold any.
static const char *packed_source(const FolderFile *file) {
    g_autofree char *path = layout_unpacked_path(file->relative);
    const FileType *type = find_type(&(FolderFile){.path = path, .relative = path}, NULL);
    if (type && type->format != FORMAT_ARCHIVE)
        return type->source;
    g_autofree char *folder = folder_of(file, NULL);
    return matches("*/@(@(device|dl|bmc|lcne|bus)_log|dev-os-*|hisi_logs|slog|crash)/*", folder) ? SOURCE_OS : "";
}

bool layout_is_server_subfolder(const char *name) {
    return matches(
        "@(process_log|device_log|environment_check|dl_log|mindie|mindie_cluster_log|pymotor_vllm_log|"
        "amct_log|bmc_log|lcne_log|ttp_log|ascend|run|debug|plog|slog|hisi_logs|crash|var|@(device-|rank_)" DIGITS ")",
        name);
}

// Exported device logs lie under the number of their device, or else of the system that runs it.
static int exported_device(const char *path) {
    int device = -1;
    Span rest = span_of(path), folder;
    while (span_split(&rest, '/', &folder) && rest.len) {
        const char *prefix = span_starts(folder, "dev-os-")           ? "dev-os-"
                             : span_starts(folder, "device-offline-") ? "device-offline-"
                                                                      : "device-";
        int number = span_id(span_after(folder, prefix));
        device = number >= 0 ? number : device;
    }
    return device;
}

// Crash dumps are dated by their folder: <host>-2026-01-31-10:30:36, or 20260131103036-<nanoseconds>.
static int64_t folder_date(const char *path) {
    g_auto(GStrv) folders = g_strsplit(path, "/", -1);
    int64_t wall_us = 0;
    for (char **folder = folders; *folder; folder++) {
        Span name = span_of(*folder);
        if (matches("*-" TWO TWO "-" TWO "-" TWO "-" TWO "[:_-]" TWO "[:_-]" TWO, *folder)) {
            wall_us = walltime_parse(span_skip(name, name.len - strlen("2026-01-31-10:30:36")), NULL);
        } else if (matches(TWO TWO TWO TWO TWO TWO TWO "-" DIGITS, *folder)) {
            g_autofree char *date = g_strdup_printf("%.4s-%.2s-%.2s %.2s:%.2s:%.2s", name.at, name.at + 4, name.at + 6,
                                                    name.at + 8, name.at + 10, name.at + 12);
            wall_us = walltime_parse(span_of(date), NULL);
        }
    }
    return wall_us;
}

LogOrigin *layout_origin(const FolderFile *file, const FileType *type, const char *job) {
    LogOrigin origin = LOG_ORIGIN_INIT;
    origin.source = type->format == FORMAT_ARCHIVE ? packed_source(file) : type->source;
    origin.file = file->relative;
    origin.job = job;
    origin.near_wall_us = file->changed_wall_us;

    const char *name = name_of(file->relative);
    g_autofree char *process = NULL;
    if (type->format == FORMAT_PROCESS_LOG || type->format == FORMAT_CLEANED_PLOG) {
        origin.pid = plog_path_pid(file->relative);
        origin.process = process = plog_path_process_key(file->relative, origin.pid);
        origin.is_extract = type->format == FORMAT_CLEANED_PLOG;
    } else if (matches("mindie-*_" DIGITS "_" DIGITS ".log", name)) {
        origin.pid = span_id(span_after(span_of(name), "_"));
    } else if (g_strcmp0(type->kind, "device_log") == 0) {
        origin.device = exported_device(file->path);
    }
    if (g_str_equal(type->source, SOURCE_VMCORE) || g_str_equal(type->source, SOURCE_NPU_HISTORY))
        origin.near_wall_us = folder_date(file->path) ?: origin.near_wall_us;
    return log_origin_copy(&origin);
}

LogOrigin *layout_process_origin(const LogOrigin *file, int pid) {
    g_autofree char *process = plog_path_process_key(file->file, pid);
    LogOrigin origin = *file;
    origin.process = process;
    origin.pid = pid;
    origin.is_extract = true;
    return log_origin_copy(&origin);
}
