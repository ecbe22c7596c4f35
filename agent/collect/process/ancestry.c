#include "agent/collect/process/ancestry.h"

#include "agent/collect/process/launcher_command.h"

HostProcess *ancestry_worker(HostProcess *process) {
    HostProcess *worker = NULL;
    for (HostProcess *each = process->world_rank >= 0 ? process : NULL; each; each = each->parent)
        worker = each->world_rank >= 0 ? each : worker;
    // A rank's orphan has its variables too, and so has the `tail -f` that msrun starts beside each worker.
    bool launched = worker && !worker->stat.forked &&
                    (worker->parent ? worker->parent->host_pid : worker->stat.parent_pid) != 1 &&
                    !g_str_equal(worker->stat.name, "tail");
    return launched ? worker : NULL;
}

HostProcess *ancestry_main_process(HostProcess *process) {
    while (process->part_of_parent)
        process = process->parent;
    return process;
}

HostProcess *ancestry_launcher(HostProcess *process) {
    const HostProcess *worker = ancestry_worker(process);
    HostProcess *program = ancestry_main_process(process);
    return worker ? worker->parent : program == process ? process->driver : program;
}

bool ancestry_descends_from(const HostProcess *process, const HostProcess *ancestor) {
    for (; process; process = process->parent)
        if (process->parent == ancestor || process->driver == ancestor)
            return true;
    return false;
}

bool ancestry_runs_launcher(const HostProcess *process) {
    gsize size = 0;
    g_autofree char *command =
        process->world_rank < 0 && !process->exit_us ? process_read_entry(process->host_pid, "cmdline", &size) : NULL;
    return launcher_of_command((Span){command, size}, NULL) != LAUNCHER_NONE;
}
