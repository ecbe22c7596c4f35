#include "agent/collect/process/pipelines.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "agent/collect/process/ancestry.h"
#include "agent/collect/process/ray.h"

enum { MAX_STAGES = 8, FIRST_FILE_OF_TEE = 3 };

static bool appends(int host_pid, int fd) {
    g_autofree char *path = g_strdup_printf("/proc/%d/fdinfo/%d", host_pid, fd);
    g_autofree char *text = NULL;
    const char *flags = g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, "flags:") : NULL;
    return !flags || (g_ascii_strtoull(flags + strlen("flags:"), NULL, 8) & O_APPEND);
}

static bool take_file(Process *process, Place place, const Process *stage, int fd) {
    if (!process_read_console(process, place, stage->host_pid, fd))
        return false;
    // An old file that was emptied for this job holds nothing else.
    if (process_was_launched_with(process, stage->start_us) && !appends(stage->host_pid, fd))
        process->first_offsets[place] = 0;
    return true;
}

static bool follow_pipe(const Processes *processes, Process *process, Place place) {
    uint64_t pipe = process->pipes[place];
    for (int i = 0; i < MAX_STAGES && pipe; i++) {
        const Process *stage = processes_find_reader(processes, pipe, process->uid);
        if (!stage)
            return false;
        if ((g_str_equal(stage->stat.name, "tee") && take_file(process, place, stage, FIRST_FILE_OF_TEE)) ||
            take_file(process, place, stage, STDOUT_FILENO))
            return true;
        pipe = stage->pipes[PLACE_STDOUT];
    }
    return false;
}

static bool find_own_consoles(const Processes *processes, Process *process) {
    bool found = false;
    for (Place place = PLACE_STDOUT; place <= PLACE_STDERR; place++) {
        // A program may redirect its own output after its start, as Ray's workers do.
        found |= processes_is_running(processes, process) && process_read_output(process, place);
        found |= !process->paths[place] && follow_pipe(processes, process, place);
    }
    return found;
}

static bool find_launchers_consoles(const Processes *processes, Process *process) {
    Process *launcher = lineage_launcher(process);
    if (!launcher || launcher->view != process->view)
        return false;
    bool found = false;
    for (Place own = PLACE_STDOUT, place = PLACE_LAUNCHER_STDOUT; own <= PLACE_STDERR; own++, place++) {
        if (process->paths[place] || !(launcher->paths[own] || follow_pipe(processes, launcher, own)))
            continue;
        process->paths[place] = g_strdup(launcher->paths[own]);
        // An old launcher has printed about other jobs.
        process->first_offsets[place] =
            process_was_launched_with(process, launcher->start_us) ? launcher->first_offsets[own] : G_MAXUINT64;
        found = true;
    }
    return found;
}

bool pipelines_find_consoles(const Processes *processes, Process *process) {
    bool found = find_own_consoles(processes, process);
    ray_find_driver(processes, process);
    return find_launchers_consoles(processes, process) || found;
}
