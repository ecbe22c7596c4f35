#include "agent/collect/process/pipelines.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "agent/collect/process/ray.h"

enum { MAX_STAGES = 8, FIRST_FILE_OF_TEE = 3 };

static bool appends(int host_pid, int fd) {
    g_autofree char *name = g_strdup_printf("fdinfo/%d", fd), *text = process_read_entry(host_pid, name, NULL);
    const char *flags = text ? strstr(text, "flags:") : NULL;
    return !flags || (g_ascii_strtoull(flags + strlen("flags:"), NULL, 8) & O_APPEND);
}

static bool take_file(HostProcess *process, PathKind kind, const HostProcess *stage, int fd) {
    if (!process_read_console(process, kind, stage->host_pid, fd))
        return false;
    // An old file that was emptied for this job holds nothing else.
    if (process_was_launched_with(process, stage->start_us) && !appends(stage->host_pid, fd))
        process->first_offsets[kind] = 0;
    return true;
}

static bool follow_pipe(const Processes *processes, HostProcess *process, PathKind kind) {
    uint64_t pipe = process->pipes[kind];
    for (int i = 0; i < MAX_STAGES && pipe; i++) {
        const HostProcess *stage = processes_find_reader(processes, pipe, process->uid);
        if (!stage)
            return false;
        if ((g_str_equal(stage->stat.name, "tee") && take_file(process, kind, stage, FIRST_FILE_OF_TEE)) ||
            take_file(process, kind, stage, STDOUT_FILENO))
            return true;
        pipe = stage->pipes[PATH_STDOUT];
    }
    return false;
}

static bool find_own_consoles(const Processes *processes, HostProcess *process) {
    bool found = false;
    for (PathKind kind = PATH_STDOUT; kind <= PATH_STDERR; kind++) {
        // A program may redirect its own output after its start, as Ray's workers do.
        found |= processes_is_running(processes, process) && process_read_output(process, kind);
        found |= !process->paths[kind] && follow_pipe(processes, process, kind);
    }
    return found;
}

static bool find_launchers_consoles(const Processes *processes, HostProcess *process) {
    HostProcess *launcher = process_launcher(process);
    if (!launcher || launcher->rootfs != process->rootfs)
        return false;
    bool found = false;
    for (PathKind own = PATH_STDOUT, kind = PATH_LAUNCHER_STDOUT; own <= PATH_STDERR; own++, kind++) {
        if (process->paths[kind] || !(launcher->paths[own] || follow_pipe(processes, launcher, own)))
            continue;
        process->paths[kind] = g_strdup(launcher->paths[own]);
        // An old launcher has printed about other jobs.
        process->first_offsets[kind] =
            process_was_launched_with(process, launcher->start_us) ? launcher->first_offsets[own] : G_MAXUINT64;
        found = true;
    }
    return found;
}

bool pipelines_find_consoles(const Processes *processes, HostProcess *process) {
    bool found = find_own_consoles(processes, process);
    ray_find_driver(processes, process);
    return find_launchers_consoles(processes, process) || found;
}
