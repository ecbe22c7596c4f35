#include "agent/collect/logs/host_logs.h"

#include <fcntl.h>
#include <string.h>
#include <time.h>

#include "agent/collect/storage/files.h"
#include "agent/uplink/gap.h"
#include "common/source.h"

#define KEY_PREFIX "host/"
#define FIRST_RUN_KEY "first-run"

enum { SEARCH_INTERVAL_US = 2 * G_USEC_PER_SEC, MAX_FILES = 2048 };

typedef struct {
    const char *pattern;
    const char *source;
    const char *before_device; // what precedes the device's number in the path, if that has one
} HostLogLocation;

static const HostLogLocation host_locations[] = {
    {"sysmonitor.log", SOURCE_SYSMON, NULL},
    {"mindx-dl/devicePlugin/devicePlugin.log", SOURCE_DEVICE_PLUGIN, NULL},
    {"mindx-dl/noded/noded.log", SOURCE_NODED, NULL},
    {"mindx-dl/npu-exporter/npu-exporter.log", SOURCE_NPU_EXPORTER, NULL},
    {"mindx-dl/volcano-scheduler/volcano-scheduler.log", SOURCE_VOLCANO_SCHEDULER, NULL},
    {"mindx-dl/volcano-controller/volcano-controller.log", SOURCE_VOLCANO_CONTROLLER, NULL},
    {"../crash/*/vmcore-dmesg.txt", SOURCE_VMCORE, NULL},
    {"ascend-docker-runtime/{runtime,hook}-run.log", SOURCE_DOCKER_RUNTIME, NULL},
    {0},
};

// Directly in the folder, or in one folder for each export.
static const HostLogLocation device_locations[] = {
    {"{,*/}slog/dev-os-*/{,debug/,run/}{device-os,event}/*.log", SOURCE_NPU_OS, "/dev-os-"},
    {"{,*/}slog/dev-os-*/{,debug/}device-[0-9]*/*.log", SOURCE_NPU_DEVICE, "/device-"},
    {"{,*/}hisi_logs/device-[0-9]*/history.log", SOURCE_NPU_HISTORY, "/device-"},
    {"{,*/}hisi_logs/device-[0-9]*/*/{,*/,*/*/}{kernel.log,os_info.txt,hbm.txt}", SOURCE_NPU_HISTORY, "/device-"},
    {"{,*/}slog/host/host_kernel.log", SOURCE_NPU_HOST, NULL},
    {0},
};

// Where some of the logs are looked for.
typedef struct {
    const char *path;                 // NULL if switched off
    const HostLogLocation *locations; // below it; NULL for the messages file itself
    bool searched;
    Stall stall;
} HostLogRoot;

enum { ROOT_COUNT = 3 };

struct HostLogs {
    Tails *tails;
    Spool *spool;
    HostLogRoot roots[ROOT_COUNT];
    GHashTable *files;    // path -> Tail
    int64_t first_run_us; // of any agent with this spool
    int64_t next_search_us;
    bool swept;
};

int64_t host_zone_offset_us(void) {
    struct tm local;
    tzset();
    return localtime_r(&(time_t){time(NULL)}, &local) ? local.tm_gmtoff * G_USEC_PER_SEC : 0;
}

static int device_in_path(const char *path, const char *before) {
    return before ? span_id(span_after(span_of(g_strrstr(path, before)), before)) : -1;
}

// Files that are there at the first search are read from their end. A crash dump is always written while the agent is
// down, so it is skipped only if it is older than the agent's first run.
static bool starts_at_end(const HostLogs *logs, const HostLogRoot *root, const HostLogLocation *location, int folder_fd,
                          const char *name) {
    struct stat file;
    if (g_str_equal(location->source, SOURCE_VMCORE) && storage_stat(folder_fd, name, &file))
        return !root->searched && file_changed_us(&file) < logs->first_run_us;
    return !root->searched;
}

static void follow(HostLogs *logs, const HostLogRoot *root, const char *path, const HostLogLocation *location) {
    if (g_hash_table_contains(logs->files, path) || g_hash_table_size(logs->files) >= MAX_FILES)
        return;
    g_autofree char *resolved = location->pattern ? g_strdup(path) : storage_real_path(path);
    if (!resolved)
        return;
    g_autofree char *folder = g_path_get_dirname(resolved);
    g_autofree char *name = g_path_get_basename(resolved);
    g_autofree char *key = g_strconcat(KEY_PREFIX, path, NULL);
    g_auto(Fd) folder_fd = storage_open(AT_FDCWD, folder, O_PATH, NULL);
    if (folder_fd < 0)
        return;
    LogReaderSpec spec = {
        .folder_fd = folder_fd,
        .name = name,
        .owner = ANY_OWNER,
        .origin = {location->source, path, .pid = -1, .device = device_in_path(path, location->before_device),
                   .zone_offset_us = host_zone_offset_us()},
        .sink = spool_sink(logs->spool),
        .first_offset = starts_at_end(logs, root, location, folder_fd, name) ? G_MAXUINT64 : 0,
    };
    g_hash_table_insert(logs->files, g_strdup(path), tail_new(logs->tails, key, &spec));
}

static void search_below(HostLogs *logs, const HostLogRoot *root) {
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (const HostLogLocation *location = root->locations; location->pattern; location++)
        g_strv_builder_add(builder, location->pattern);
    g_auto(GStrv) patterns = g_strv_builder_end(builder);
    g_autoptr(GPtrArray) found = storage_glob(root->path, (const char *const *)patterns);
    for (unsigned i = 0; found && i < found->len; i++)
        for (char **path = found->pdata[i]; *path; path++)
            follow(logs, root, *path, &root->locations[i]);
}

static void search(HostLogs *logs, HostLogRoot *root) {
    unsigned misses = deadline_misses();
    if (root->path && !root->locations)
        follow(logs, root, root->path, &(HostLogLocation){.source = SOURCE_OS});
    else if (root->path)
        search_below(logs, root);
    stall_note(&root->stall, misses);
    root->searched |= !root->stall.since_us;
    if (stall_is_lasting(&root->stall))
        gap_report_rate_limited(spool_sink(logs->spool), &(LogOrigin){.file = root->path, .pid = -1, .device = -1},
                                STALL_REASON);
}

static gboolean update_or_finish(void *path, void *tail, void *zone_offset_us) {
    log_reader_set_zone(tail_reader(tail), *(int64_t *)zone_offset_us);
    if (!log_reader_is_gone(tail_reader(tail)))
        return FALSE;
    tail_finish(tail);
    g_free(path);
    return TRUE;
}

static void sweep_bookmarks(const HostLogs *logs) {
    g_auto(GStrv) keys = spool_bookmark_keys(logs->spool, KEY_PREFIX);
    for (char **key = keys; *key; key++)
        if (!g_hash_table_contains(logs->files, *key + strlen(KEY_PREFIX)))
            spool_set_bookmark(logs->spool, *key, NULL);
}

void host_logs_poll(HostLogs *logs) {
    if (g_get_monotonic_time() < logs->next_search_us)
        return;
    logs->next_search_us = g_get_monotonic_time() + SEARCH_INTERVAL_US;
    g_hash_table_foreach_steal(logs->files, update_or_finish, &(int64_t){host_zone_offset_us()});
    bool all_searched = true;
    for (HostLogRoot *root = logs->roots; root < logs->roots + ROOT_COUNT; root++) {
        search(logs, root);
        all_searched &= root->searched;
    }
    if (all_searched && !logs->swept)
        sweep_bookmarks(logs);
    logs->swept = all_searched;
}

static int64_t note_first_run_us(Spool *spool) {
    g_autoptr(GVariant) saved = spool_bookmark(spool, FIRST_RUN_KEY, "x");
    int64_t first_run_us = saved ? g_variant_get_int64(saved) : g_get_real_time();
    spool_set_bookmark(spool, FIRST_RUN_KEY, g_variant_new_int64(first_run_us));
    return first_run_us;
}

HostLogs *host_logs_new(Tails *tails, Spool *spool, const char *messages_file, const char *host_log_dir,
                        const char *device_log_dir) {
    HostLogs *logs = g_new(HostLogs, 1);
    *logs = (HostLogs){
        .tails = tails,
        .spool = spool,
        .first_run_us = note_first_run_us(spool),
        .roots = {{.path = messages_file},
                  {.path = host_log_dir, .locations = host_locations},
                  {.path = device_log_dir, .locations = device_locations}},
        .files = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)tail_free),
    };
    host_logs_poll(logs);
    return logs;
}

void host_logs_free(HostLogs *logs) {
    g_hash_table_unref(logs->files);
    g_free(logs);
}
