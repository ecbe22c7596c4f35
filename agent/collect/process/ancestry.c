#include "agent/collect/process/ancestry.h"

#include "agent/collect/process/launcher_command.h"

Process *lineage_worker(Process *process) {
    Process *worker = NULL;
    for (Process *each = process->world_rank >= 0 ? process : NULL; each; each = each->parent)
        worker = each->world_rank >= 0 ? each : worker;
    // A rank's orphan has its variables too, and so has the `tail -f` that msrun starts beside each worker.
    bool launched = worker && !worker->stat.forked &&
                    (worker->parent ? worker->parent->host_pid : worker->stat.parent_pid) != 1 &&
                    !g_str_equal(worker->stat.name, "tail");
    return launched ? worker : NULL;
}

Process *lineage_program(Process *process) {
    while (process->part_of_parent)
        process = process->parent;
    return process;
}

Process *lineage_launcher(Process *process) {
    const Process *worker = lineage_worker(process);
    Process *program = lineage_program(process);
    return worker ? worker->parent : program == process ? process->driver : program;
}

bool lineage_descends_from(const Process *process, const Process *ancestor) {
    for (; process; process = process->parent)
        if (process->parent == ancestor || process->driver == ancestor)
            return true;
    return false;
}

bool lineage_runs_launcher(const Process *process) {
    gsize size = 0;
    g_autofree char *command =
        process->world_rank < 0 && !process->exit_us ? process_read_entry(process->host_pid, "cmdline", &size) : NULL;
    return launcher_of_command((Span){command, size}, NULL) != LAUNCHER_NONE;
}
