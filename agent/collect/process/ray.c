#include "agent/collect/process/ray.h"

#include <string.h>
#include <sys/wait.h>

#include "agent/collect/process/environment.h"
#include "agent/collect/storage/files.h"

enum { MAX_ENTRIES = 100000, STATUS_OF_ENDED_WORKER = 1 };

static bool is_worker(const HostProcess *process) {
    return process->parent && g_str_equal(process->parent->stat.name, "raylet");
}

bool ray_ended_worker(const HostProcess *process) {
    int status = process->wait_status;
    return is_worker(process) && status >= 0 && WIFEXITED(status) && WEXITSTATUS(status) == STATUS_OF_ENDED_WORKER;
}

// The driver's log is python-core-driver-JOBffff..._PID.log, beside the workers' consoles. -1 if there is none.
static int find_driver_pid(const HostProcess *worker, const char *folder, const char *job) {
    g_autofree char *prefix = g_strconcat("python-core-driver-", job, NULL);
    g_auto(Fd) folder_fd = job ? rootfs_resolve(worker->rootfs, folder, NULL) : -1;
    g_auto(FolderListing) listing = folder_listing_open(folder_fd, MAX_ENTRIES);
    int pid = -1;
    for (const struct dirent64 *entry; pid < 0 && (entry = folder_listing_next(&listing));)
        if (g_str_has_prefix(entry->d_name, prefix))
            pid = span_id(span_after(span_of(entry->d_name), "_"));
    return pid;
}

// A worker that has set its title shows no variables, but its console is worker-ID-JOB-PID.err.
static char *job_of(const HostProcess *worker, const char *console) {
    g_autofree char *name = g_path_get_basename(console);
    g_auto(GStrv) parts = g_strsplit(name, "-", -1);
    return g_strdup(environment_ray_job(worker->environment) ?: g_strv_length(parts) == 4 ? parts[2] : NULL);
}

void ray_find_driver(const Processes *processes, HostProcess *process) {
    const char *console = process->paths[PATH_STDERR];
    if (process->driver_was_sought || !is_worker(process) || !console || !strstr(console, "/worker-"))
        return;
    process->driver_was_sought = true;
    g_autofree char *job = job_of(process, console), *folder = g_path_get_dirname(console);
    HostProcess *driver = processes_find_beside(processes, process, find_driver_pid(process, folder, job));
    // A record holds its ancestors, so a driver that descends from a worker would make a cycle.
    for (const HostProcess *each = driver; each; each = each->parent)
        if (is_worker(each))
            return;
    if (driver)
        process->driver = process_ref(driver);
}
