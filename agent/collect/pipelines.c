#include "agent/collect/pipelines.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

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

bool pipelines_find_consoles(const Processes *processes, Process *process) {
    bool found = false;
    for (Place place = PLACE_STDOUT; place <= PLACE_STDERR; place++) {
        if (process->paths[place])
            continue;
        // A program may redirect its own output after its start.
        if (!process->exit_us)
            process_read_output(process, place);
        found |= process->paths[place] || follow_pipe(processes, process, place);
    }
    return found;
}
