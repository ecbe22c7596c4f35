#include "agent/collect/devices/holders.h"

#include <signal.h>
#include <unistd.h>

#include "agent/collect/process/environment.h"
#include "common/each.h"
#include "common/text.h"

enum { MOST_THREADS = 4096, MOST_HOLDERS = 1024 };

typedef struct {
    int host_pid, device;
    ProcessStat stat; // all zeros if it is gone
    Fd__DeviceHolder__State state;
    int64_t since_us; // monotonic; when it ceased to be RUNNING
} Holder;

struct Holders {
    const ToolTracker *tracker;
    const Processes *processes;
    GArray *all; // Holder
};

Holders *holders_new(const ToolTracker *tracker, const Processes *processes) {
    Holders *holders = g_new(Holders, 1);
    *holders = (Holders){tracker, processes, g_array_new(FALSE, FALSE, sizeof(Holder))};
    return holders;
}

void holders_free(Holders *holders) {
    g_array_unref(holders->all);
    g_free(holders);
}

// A thread that sleeps in the driver does not begin to exit until it wakes.
static bool thread_is_exiting(int thread) {
    ProcessStat stat;
    if (!process_read_stat(thread, &stat) || stat.exiting)
        return true;
    g_autofree char *status = process_read_entry(thread, "status", NULL);
    uint64_t pending = g_ascii_strtoull(span_after(span_of(status), "\nSigPnd:").at ?: "", NULL, 16);
    return pending & (UINT64_C(1) << (SIGKILL - 1));
}

// A program may go on after its first thread has ended.
static bool is_exiting(int host_pid) {
    if (!thread_is_exiting(host_pid))
        return false;
    g_autofree char *folder = g_strdup_printf("/proc/%d/task", host_pid);
    g_autoptr(GArray) threads = process_list_numbers(folder, MOST_THREADS);
    EACH_IN_ARRAY (const int, thread, threads)
        if (!thread_is_exiting(*thread))
            return false;
    return true;
}

// torchrun and DeepSpeed outlive their workers. msrun by default does not, and is no supervisor.
static bool is_supervised(const HostProcess *process) {
    return process->world_rank >= 0 && (environment_get(process->environment, "TORCHELASTIC_RUN_ID") ||
                                        environment_get(process->environment, "CROSS_RANK"));
}

// The program that forked it or started it through multiprocessing; NULL if there is none, or if it has left that
// program's session, as a daemon does.
static const HostProcess *program_of(const HostProcess *process) {
    const HostProcess *each = process;
    for (int session = getsid(process->host_pid);
         each->part_of_parent && (each->stat.forked || !each->environment_is_guessed); each = each->parent)
        if (each->host_pid == session)
            return NULL;
    return each == process ? NULL : each;
}

static bool has_exited(const HostProcess *process) {
    ProcessStat now;
    return !process_read_stat(process->host_pid, &now) || now.ended ||
           (process->stat.start_ticks && now.start_ticks != process->stat.start_ticks);
}

// `exit_us` gets the time of the launcher's exit, where the agent saw that.
// A forked worker that was orphaned before the agent started is not recognised.
static bool is_orphaned(const HostProcess *process, int64_t *exit_us) {
    const HostProcess *worker = NULL;
    for (const HostProcess *each = process; each && is_supervised(each); each = each->parent)
        worker = each;
    const HostProcess *launcher = worker ? worker->parent : program_of(process);
    // It had been adopted when the agent first saw it.
    if (worker && (launcher ? launcher->host_pid : worker->stat.parent_pid) == 1)
        return true;
    if (!launcher || !has_exited(launcher))
        return false;
    *exit_us = launcher->exit_us;
    return true;
}

static const HostProcess *record_of(const Holders *holders, const Holder *holder) {
    const HostProcess *process = processes_find(holders->processes, holder->host_pid);
    return process && process->rootfs && process->stat.start_ticks == holder->stat.start_ticks ? process : NULL;
}

static const Holder *find_holder(const GArray *all, int host_pid) {
    EACH_IN_ARRAY (const Holder, holder, all)
        if (holder->host_pid == host_pid)
            return holder;
    return NULL;
}

static Holder read_holder(const Holders *holders, int host_pid, int device) {
    Holder holder = {host_pid, device, .since_us = g_get_monotonic_time()};
    bool exists = process_read_stat(host_pid, &holder.stat);
    const HostProcess *process = exists ? record_of(holders, &holder) : NULL;
    int64_t exit_us = 0;
    holder.state = !exists                                     ? FD__DEVICE_HOLDER__STATE__GONE
                   : is_exiting(host_pid)                      ? FD__DEVICE_HOLDER__STATE__EXITING
                   : process && is_orphaned(process, &exit_us) ? FD__DEVICE_HOLDER__STATE__ORPHANED
                                                               : FD__DEVICE_HOLDER__STATE__RUNNING;
    // Each state gets its own time, so that an orphan that has just been killed may end in peace.
    const Holder *before = find_holder(holders->all, host_pid);
    if (before && before->state == holder.state && before->stat.start_ticks == holder.stat.start_ticks)
        holder.since_us = before->since_us;
    else if (exit_us)
        holder.since_us -= MAX(g_get_real_time() - exit_us, 0);
    return holder;
}

void holders_update(Holders *holders) {
    GArray *all = g_array_new(FALSE, FALSE, sizeof(Holder));
    for (int device = 0; device < NODE_DEVICES; device++) {
        Span rest = span_of(holders->tracker->devices[device].pids);
        for (int host_pid; all->len < MOST_HOLDERS && (host_pid = span_id(span_word(&rest))) > 0;) {
            if (find_holder(all, host_pid))
                continue;
            Holder holder = read_holder(holders, host_pid, device);
            g_array_append_val(all, holder);
        }
    }
    g_array_unref(holders->all);
    holders->all = all;
}

static Fd__DeviceHolder *describe(const Holders *holders, const Holder *holder, Pool *pool) {
    const HostProcess *process = record_of(holders, holder);
    g_autofree char *name = text_clean(span_of(holder->stat.name), sizeof holder->stat.name);
    g_autofree char *job =
        process && environment_has_job_id(process->environment) ? environment_job(process->environment, "") : NULL;
    Fd__DeviceHolder *described = POOL_NEW(pool, Fd__DeviceHolder);
    fd__device_holder__init(described);
    described->has_device = described->has_host_pid = described->has_state = true;
    described->has_age_us = described->has_state_us = true;
    described->device = holder->device;
    described->host_pid = holder->host_pid;
    described->name = EVENT_STRING(pool_string(pool, name));
    described->job = EVENT_STRING(pool_string(pool, job));
    described->state = holder->state;
    described->age_us = process ? g_get_real_time() - process->start_us : 0;
    described->state_us = holder->state ? g_get_monotonic_time() - holder->since_us : 0;
    return described;
}

void holders_describe(Holders *holders, Fd__NodeCheck *answer, Pool *pool) {
    holders_update(holders);
    answer->holders = (Fd__DeviceHolder **)pool_alloc(pool, MOST_HOLDERS * sizeof(void *));
    EACH_IN_ARRAY (const Holder, holder, holders->all)
        if (look_notes_get(&holders->tracker->look, holder->device, LOOK_PROCESSES)->outcome == LOOK_READ)
            answer->holders[answer->n_holders++] = describe(holders, holder, pool);
}
