#include "agent/collect/process/processes.h"

#include "agent/collect/process/connector.h"
#include "agent/collect/storage/files.h"
#include "common/each.h"
#include "common/handle.h"
#include "common/log.h"
#include "common/order.h"

enum {
    // Enough for the folders of a process that just ended to be listed, however little CPU time the agent gets.
    LINGER_POLLS = 6,
    // A process that lived this long and was never read shows that the agent fell behind.
    NOTABLE_LIFETIME_US = 2 * G_USEC_PER_SEC,
    MAX_UNREAD_ANCESTORS = 32,
    MESSAGES_PER_TURN = 4096,
    // Past this many recent messages the connector is read at intervals. Most processes of a node that forks so
    // much are then gone before they cost anything. One launch passes the first threshold, but not the second.
    // So a rank that lives for less than an interval, or some 200 ms on an overloaded node, is missed with no gap,
    // unless it logs under a root that is watched.
    BUSY_MESSAGES = 24,
    BUSY_INTERVAL_MS = 15,
    STORM_MESSAGES = 1000,
    STORM_INTERVAL_MS = 25,
    // Without the connector a young process is checked for an exec at every poll, and an older one in turn.
    YOUNG_US = 10 * G_USEC_PER_SEC,
    POLLS_PER_ROUND = 128,
};

// A child that has not been read yet.
typedef struct {
    HostProcess *parent; // may be NULL
    int64_t time_us;
} UnreadFork;

struct Processes {
    ProcessHooks hooks;
    GHashTable *running; // host pid -> HostProcess
    GHashTable *pinned;  // host pids
    // Host pid -> UnreadFork. Most forks call exec at once, so reading them waits until the next poll.
    GHashTable *forks;
    GHashTable *changed;             // host pids; read after all messages, unless one of those is their exit
    GQueue ended;                    // HostProcess, oldest first
    unsigned ended_in[LINGER_POLLS]; // how many of them came before each of the latest polls
    int connector_fd;
    uv_poll_t *connector;
    uv_timer_t *pause;
    unsigned recent_messages; // halved at each poll
    const char *miss;         // to be reported by the next poll
    bool messages_lost;
    bool overflowing; // the kernel reports one overflow, and then silently drops messages until the socket is empty
    char *last_pid;   // the newest pid on the node at the last scan
    unsigned polls;
};

HostProcess *processes_find(const Processes *processes, int host_pid) {
    return g_hash_table_lookup(processes->running, GINT_TO_POINTER(host_pid));
}

bool processes_is_running(const Processes *processes, const HostProcess *process) {
    const HostProcess *running = processes_find(processes, process->host_pid);
    return running && running->stat.start_ticks == process->stat.start_ticks;
}

static bool is_pinned(const Processes *processes, int host_pid) {
    return g_hash_table_contains(processes->pinned, GINT_TO_POINTER(host_pid));
}

void processes_pin(Processes *processes, const HostProcess *process) {
    if (processes_find(processes, process->host_pid) == process)
        g_hash_table_add(processes->pinned, GINT_TO_POINTER(process->host_pid));
}

static void fork_free(UnreadFork *fork) {
    g_clear_pointer(&fork->parent, process_unref);
    g_free(fork);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(UnreadFork, fork_free)

static UnreadFork *take_fork(Processes *processes, int host_pid) {
    void *fork = NULL;
    g_hash_table_steal_extended(processes->forks, GINT_TO_POINTER(host_pid), NULL, &fork);
    return fork;
}

static void notify(const Processes *processes, void (*hook)(HostProcess *, void *), HostProcess *process) {
    if (process && process->rootfs)
        hook(process, processes->hooks.user);
}

// A process that Python's multiprocessing starts, such as its resource tracker, shows what its parent has wiped.
static void recover_parent_environment(const Processes *processes, const HostProcess *child) {
    HostProcess *parent = child->parent;
    if (!child->part_of_parent || child->stat.forked || child->environment_is_guessed ||
        !parent->environment_is_guessed || is_pinned(processes, parent->host_pid) ||
        processes_find(processes, parent->host_pid) != parent)
        return;
    process_set_environment(parent, child->environment);
    notify(processes, processes->hooks.changed, parent);
}

static void add(Processes *processes, HostProcess *process) {
    if (!process)
        return;
    HostProcess *former = processes_find(processes, process->host_pid);
    if (former)
        former->replaced = true;
    notify(processes, processes->hooks.forgotten, former);
    recover_parent_environment(processes, process);
    g_hash_table_replace(processes->running, GINT_TO_POINTER(process->host_pid), process);
    notify(processes, processes->hooks.appeared, process);
}

static void end(Processes *processes, HostProcess *process, int wait_status, int64_t exit_us) {
    process->exit_us = exit_us;
    process->wait_status = wait_status;
    g_hash_table_steal(processes->running, GINT_TO_POINTER(process->host_pid));
    g_hash_table_remove(processes->pinned, GINT_TO_POINTER(process->host_pid));
    g_queue_push_tail(&processes->ended, process);
    processes->ended_in[processes->polls % LINGER_POLLS]++;
    notify(processes, processes->hooks.exited, process);
}

static void reread(Processes *processes, int host_pid, int generation);

// Of a process whose fork went unseen.
static HostProcess *find_parent(Processes *processes, int host_pid, int generation) {
    ProcessStat stat;
    if (!process_read_stat(host_pid, &stat) || stat.parent_pid <= 0)
        return NULL;
    if (!processes_find(processes, stat.parent_pid) && generation < MAX_UNREAD_ANCESTORS)
        reread(processes, stat.parent_pid, generation + 1);
    return processes_find(processes, stat.parent_pid);
}

static void reread(Processes *processes, int host_pid, int generation) {
    g_autoptr(UnreadFork) fork = take_fork(processes, host_pid);
    HostProcess *known = processes_find(processes, host_pid);
    bool pinned = known && is_pinned(processes, host_pid);
    if (pinned && !known->rootfs)
        return;
    HostProcess *parent = fork ? fork->parent : known ? known->parent : find_parent(processes, host_pid, generation);
    g_autoptr(HostProcess) process = process_read(host_pid, parent);
    // A process that is already dying has no rootfs left, and what was known of it is better.
    bool readable = process && process->rootfs;
    if (readable && pinned) {
        process_update(known, process);
        notify(processes, processes->hooks.changed, known);
    } else if (readable || (!known && !fork)) {
        add(processes, g_steal_pointer(&process));
    } else if (fork) {
        g_hash_table_insert(processes->forks, GINT_TO_POINTER(host_pid), g_steal_pointer(&fork));
    }
}

static void add_unread(Processes *processes, int host_pid, const UnreadFork *fork) {
    if (fork && fork->parent)
        add(processes, process_inherit(fork->parent, host_pid, fork->time_us));
}

// Brings a process's record up to date with the messages so far.
static void refresh(Processes *processes, int host_pid) {
    if (!g_hash_table_remove(processes->changed, GINT_TO_POINTER(host_pid)) &&
        !g_hash_table_contains(processes->forks, GINT_TO_POINTER(host_pid)))
        return;
    reread(processes, host_pid, 0);
    g_autoptr(UnreadFork) fork = take_fork(processes, host_pid);
    add_unread(processes, host_pid, fork);
}

static void note_fork(Processes *processes, const ConnectorMessage *message) {
    const UnreadFork *unread = g_hash_table_lookup(processes->forks, GINT_TO_POINTER(message->parent_pid));
    g_autoptr(HostProcess) grandparent = unread && unread->parent ? process_ref(unread->parent) : NULL;
    refresh(processes, message->parent_pid);
    HostProcess *parent = processes_find(processes, message->parent_pid) ?: grandparent;
    UnreadFork fork = {parent ? process_ref(parent) : NULL, message->time_us};
    g_hash_table_replace(processes->forks, GINT_TO_POINTER(message->host_pid), g_memdup2(&fork, sizeof fork));
}

static void take_exit(Processes *processes, const ConnectorMessage *message) {
    g_autoptr(UnreadFork) fork = take_fork(processes, message->host_pid);
    add_unread(processes, message->host_pid, fork);
    g_hash_table_remove(processes->changed, GINT_TO_POINTER(message->host_pid));
    HostProcess *process = processes_find(processes, message->host_pid);
    bool unread = fork || (process && process->rootfs && !process->stat.start_ticks);
    if (unread && message->time_us - (fork ? fork->time_us : process->start_us) > NOTABLE_LIFETIME_US)
        processes->miss = "the agent got too little CPU time to inspect some processes; ranks may be missing";
    if (process)
        end(processes, process, message->wait_status, message->time_us);
}

static bool is_agent_or_tool(const Processes *processes, int host_pid) {
    return host_pid == getpid() || (is_pinned(processes, host_pid) && !processes_find(processes, host_pid)->rootfs);
}

static void take_message(Processes *processes, const ConnectorMessage *message) {
    // The tools that the agent polls, and their children, get an empty record, and are not read.
    if (message->kind == CONNECTOR_FORK && is_agent_or_tool(processes, message->parent_pid)) {
        HostProcess *tool = process_new(message->host_pid);
        add(processes, tool);
        processes_pin(processes, tool);
        return;
    }
    switch (message->kind) {
    case CONNECTOR_FORK:
        note_fork(processes, message);
        break;
    case CONNECTOR_CHANGE:
        g_hash_table_add(processes->changed, GINT_TO_POINTER(message->host_pid));
        break;
    case CONNECTOR_EXIT:
        take_exit(processes, message);
        break;
    case CONNECTOR_LOST:
        processes->messages_lost = processes->overflowing = true;
        processes->miss = "the kernel dropped news of processes; brief ranks and exit statuses may be missing";
        break;
    }
}

static int compare_pids(const void *a, const void *b) {
    return ORDER(GPOINTER_TO_INT(a), GPOINTER_TO_INT(b));
}

// Of a table that has host pids for keys, and in the order in which they started, as far as that shows.
static void refresh_all(Processes *processes, GHashTable *table) {
    g_autoptr(GList) host_pids = g_list_sort(g_hash_table_get_keys(table), compare_pids);
    for (const GList *each = host_pids; each; each = each->next)
        refresh(processes, GPOINTER_TO_INT(each->data));
}

// Returns whether there were any.
static bool read_messages(Processes *processes) {
    int count = 0;
    for (ConnectorMessage message; count < MESSAGES_PER_TURN && connector_read(processes->connector_fd, &message);
         count++)
        take_message(processes, &message);
    refresh_all(processes, processes->changed);
    processes->overflowing &= count == MESSAGES_PER_TURN;
    processes->recent_messages += count;
    return count > 0;
}

static void on_pause_over(uv_timer_t *pause);

static void pause_reading(const Processes *processes) {
    uv_timer_start(processes->pause, on_pause_over,
                   processes->recent_messages > STORM_MESSAGES ? STORM_INTERVAL_MS : BUSY_INTERVAL_MS, 0);
}

static void on_messages(uv_poll_t *poll, int status, int events G_GNUC_UNUSED) {
    Processes *processes = poll->data;
    read_messages(processes);
    if (processes->recent_messages > BUSY_MESSAGES) {
        uv_poll_stop(poll);
        pause_reading(processes);
    } else if (status < 0) { // an overflow is a socket error, at which libuv stops polling
        uv_poll_start(poll, UV_READABLE, on_messages);
    }
}

static void on_pause_over(uv_timer_t *pause) {
    Processes *processes = pause->data;
    if (read_messages(processes))
        pause_reading(processes);
    else
        uv_poll_start(processes->connector, UV_READABLE, on_messages);
}

static void recheck(Processes *processes, HostProcess *process) {
    ProcessStat stat;
    bool same = process_read_stat(process->host_pid, &stat) &&
                (stat.start_ticks == process->stat.start_ticks || !process->stat.start_ticks);
    if (!same || stat.ended)
        end(processes, process, same ? stat.wait_status : -1, g_get_real_time());
    else if (stat.environment_address != process->stat.environment_address)
        reread(processes, process->host_pid, 0);
}

static void recheck_running(Processes *processes, bool all) {
    int64_t young_us = g_get_real_time() - YOUNG_US;
    g_autoptr(GList) running = g_hash_table_get_values(processes->running);
    for (const GList *each = running; each; each = each->next) {
        HostProcess *process = each->data;
        if (all || process->start_us > young_us || is_pinned(processes, process->host_pid) ||
            (process->host_pid + processes->polls) % POLLS_PER_ROUND == 0)
            recheck(processes, process);
    }
}

void processes_scan(Processes *processes) {
    g_autoptr(GArray) host_pids = process_list_numbers("/proc", G_MAXUINT);
    EACH_IN_ARRAY (const int, host_pid, host_pids)
        if (!processes_find(processes, *host_pid))
            reread(processes, *host_pid, 0);
}

static bool any_pid_is_new(Processes *processes) {
    g_autofree char *before = g_steal_pointer(&processes->last_pid);
    g_file_get_contents("/proc/sys/kernel/ns_last_pid", &processes->last_pid, NULL, NULL);
    return !before || g_strcmp0(before, processes->last_pid) != 0;
}

static void forget_ended(Processes *processes) {
    for (unsigned *due = &processes->ended_in[processes->polls % LINGER_POLLS]; *due > 0; --*due) {
        g_autoptr(HostProcess) process = g_queue_pop_head(&processes->ended);
        notify(processes, processes->hooks.forgotten, process);
    }
}

void processes_catch_up(Processes *processes) {
    // Unread messages would make the forks' records wrong, and have exit statuses that /proc no longer has.
    if (processes->connector)
        read_messages(processes);
    else if (any_pid_is_new(processes))
        processes_scan(processes);
    refresh_all(processes, processes->forks);
}

void processes_poll(Processes *processes) {
    processes->polls++;
    forget_ended(processes);
    processes->recent_messages /= 2;
    if (!processes->connector)
        recheck_running(processes, false);
    processes_catch_up(processes);
    if (processes->miss)
        processes->hooks.missed(g_steal_pointer(&processes->miss), processes->hooks.user);
    if (!processes->messages_lost)
        return;
    recheck_running(processes, true);
    processes_scan(processes);
    processes->messages_lost = processes->overflowing;
}

HostProcess *processes_find_beside(const Processes *processes, const HostProcess *other, int pid) {
    EACH_VALUE (HostProcess, process, processes->running)
        if (process->pid == pid && process->rootfs == other->rootfs && process->uid == other->uid)
            return process;
    return NULL;
}

GPtrArray *processes_with_pid(const Processes *processes, int pid) {
    GPtrArray *found = g_ptr_array_new();
    EACH_VALUE (HostProcess, process, processes->running)
        if (process->pid == pid)
            g_ptr_array_add(found, process);
    return found;
}

const HostProcess *processes_find_reader(const Processes *processes, uint64_t pipe, uid_t uid) {
    const HostProcess *newest = NULL;
    EACH_VALUE (const HostProcess, process, processes->running) {
        if (process->input_pipe != pipe || process->uid != uid)
            continue;
        if (g_str_equal(process->stat.name, "tee"))
            return process;
        if (!newest || process->host_pid > newest->host_pid)
            newest = process;
    }
    return newest;
}

static bool writes_to(const HostProcess *process, const char *path, uint64_t pipe) {
    for (PathKind kind = PATH_STDOUT; kind <= PATH_STDERR; kind++)
        if (g_strcmp0(process->paths[kind], path) == 0 || (pipe && process->pipes[kind] == pipe))
            return true;
    return false;
}

bool processes_share_console(const Processes *processes, const HostProcess *process, PathKind kind) {
    g_autoptr(GList) all =
        g_list_concat(g_hash_table_get_values(processes->running), g_list_copy(processes->ended.head));
    for (const GList *each = all; each; each = each->next) {
        const HostProcess *other = each->data;
        bool related = other == process || other->host_pid == process->stat.parent_pid ||
                       other->stat.parent_pid == process->host_pid;
        if (!related && writes_to(other, process->paths[kind], process->pipes[kind]))
            return true;
    }
    return false;
}

Processes *processes_new(uv_loop_t *loop, const ProcessHooks *hooks) {
    g_autoptr(GError) error = NULL;
    Processes *processes = g_new(Processes, 1);
    *processes = (Processes){
        .hooks = *hooks,
        .running = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)process_unref),
        .pinned = g_hash_table_new(NULL, NULL),
        .forks = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)fork_free),
        .changed = g_hash_table_new(NULL, NULL),
        .pause = timer_new(loop, processes),
        .connector_fd = connector_open(&error),
    };
    if (error)
        log_warning("%s", error->message);
    else
        processes->connector = poll_new(loop, processes->connector_fd, on_messages, processes);
    return processes;
}

void processes_free(Processes *processes) {
    handle_close(processes->connector);
    handle_close(processes->pause);
    fd_clear(&processes->connector_fd);
    g_hash_table_unref(processes->running);
    g_hash_table_unref(processes->pinned);
    g_hash_table_unref(processes->forks);
    g_hash_table_unref(processes->changed);
    g_queue_clear_full(&processes->ended, (GDestroyNotify)process_unref);
    g_free(processes->last_pid);
    g_free(processes);
}
