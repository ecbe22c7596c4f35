#include "agent/collect/process/ray.h"

#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

#include "agent/collect/process/environment.h"
#include "agent/collect/storage/files.h"

enum { MAX_ENTRIES = 100000, STATUS_OF_ENDED_WORKER = 1 };

static bool is_worker(const Process *process) {
    return process->parent && g_str_equal(process->parent->stat.name, "raylet");
}

bool ray_ended_worker(const Process *process) {
    int status = process->wait_status;
    return is_worker(process) && status >= 0 && WIFEXITED(status) && WEXITSTATUS(status) == STATUS_OF_ENDED_WORKER;
}

typedef struct {
    const char *prefix;
    int pid;
} DriverLog;

// python-core-driver-JOBffff..._PID.log
static void check_entry(const struct dirent64 *entry, void *user) {
    DriverLog *log = user;
    if (g_str_has_prefix(entry->d_name, log->prefix))
        log->pid = (int)CLAMP(span_int(span_after(span_of(entry->d_name), "_"), -1), -1, G_MAXINT);
}

// A worker that has set its title shows no variables, but its console is worker-ID-JOB-PID.err.
static char *job_of(const Process *worker, const char *console) {
    g_autofree char *name = g_path_get_basename(console);
    g_auto(GStrv) parts = g_strsplit(name, "-", -1);
    return g_strdup(environment_ray_job(worker->environment) ?: g_strv_length(parts) == 4 ? parts[2] : NULL);
}

void ray_find_driver(const Processes *processes, Process *process) {
    const char *console = process->paths[PLACE_STDERR];
    if (process->driver_was_sought || !is_worker(process) || !console || !strstr(console, "/worker-"))
        return;
    process->driver_was_sought = true;
    g_autofree char *job = job_of(process, console), *folder = g_path_get_dirname(console);
    g_autofree char *prefix = g_strconcat("python-core-driver-", job, NULL);
    g_auto(Fd) path_fd = job ? view_resolve(process->view, folder, NULL) : -1;
    g_auto(Fd) fd = path_fd >= 0 ? storage_reopen(path_fd, O_DIRECTORY) : -1;
    DriverLog log = {prefix, -1};
    for (int seen = 0, count = 1; fd >= 0 && log.pid < 0 && count > 0 && seen < MAX_ENTRIES; seen += count)
        count = storage_list(fd, check_entry, &log);
    Process *driver = processes_find_beside(processes, process, log.pid);
    // A record holds its ancestors, so a driver that descends from a worker would make a cycle.
    for (const Process *each = driver; each; each = each->parent)
        if (is_worker(each))
            return;
    if (driver)
        process->driver = process_ref(driver);
}
