#include "agent/collect/process/processes.h"

#include "agent/collect/process/connector.h"
#include "agent/collect/storage/files.h"
#include "common/handle.h"
#include "common/log.h"
#include "common/order.h"
#include "common/span.h"

enum {
    // Enough for the folders of a process that just ended to be listed, however little CPU time the agent gets.
    LINGER_POLLS = 6,
    // A process that lived this long and was never read shows that the agent fell behind.
    NOTABLE_LIFE_US = 2 * G_USEC_PER_SEC,
    MAX_UNREAD_ANCESTORS = 32,
    NEWS_PER_TURN = 4096,
    // Past this much recent news the connector is read at intervals. Most processes of a node that forks so
    // much are then gone before they cost anything. A launch alone makes a node busy, but not a storm.
    BUSY_NEWS = 24,
    BUSY_INTERVAL_MS = 15,
    STORM_NEWS = 1000,
    STORM_INTERVAL_MS = 25,
    // Without the connector a young process is checked for an exec at every poll, and an older one in turn.
    YOUNG_US = 10 * G_USEC_PER_SEC,
    POLLS_PER_ROUND = 128,
};

// A child that has not been read yet.
typedef struct {
    Process *parent; // may be NULL
    int64_t time_us;
} Fork;

struct Processes {
    ProcessHooks hooks;
    GHashTable *running; // host pid -> Process
    GHashTable *pinned;  // host pids
    // Host pid -> Fork. Most forks call exec at once, so reading them waits until the next poll.
    GHashTable *forks;
    GHashTable *changed;             // host pids; read once all news is in, unless that has their exit too
    GQueue ended;                    // Process, oldest first
    unsigned ended_in[LINGER_POLLS]; // how many of them came before each of the latest polls
    int connector_fd;
    uv_poll_t *connector;
    uv_timer_t *rest;
    unsigned recent_news; // halved at each poll
    const char *miss;     // to be reported by the next poll
    bool news_lost;
    bool overflowing; // the kernel reports one overflow, and then drops news in silence until the socket is empty
    char *last_pid;   // the newest pid on the node at the last scan
    unsigned polls;
};

Process *processes_find(const Processes *processes, int host_pid) {
    return g_hash_table_lookup(processes->running, GINT_TO_POINTER(host_pid));
}

bool processes_is_running(const Processes *processes, const Process *process) {
    const Process *running = processes_find(processes, process->host_pid);
    return running && running->stat.start_ticks == process->stat.start_ticks;
}

static bool is_pinned(const Processes *processes, int host_pid) {
    return g_hash_table_contains(processes->pinned, GINT_TO_POINTER(host_pid));
}

void processes_pin(Processes *processes, const Process *process) {
    if (processes_find(processes, process->host_pid) == process)
        g_hash_table_add(processes->pinned, GINT_TO_POINTER(process->host_pid));
}

static void fork_free(Fork *fork) {
    g_clear_pointer(&fork->parent, process_unref);
    g_free(fork);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fork, fork_free)

static Fork *take_fork(Processes *processes, int host_pid) {
    void *fork = NULL;
    g_hash_table_steal_extended(processes->forks, GINT_TO_POINTER(host_pid), NULL, &fork);
    return fork;
}

static void notify(const Processes *processes, void (*hook)(Process *, void *), Process *process) {
    if (process && process->view)
        hook(process, processes->hooks.user);
}

// A process that Python's multiprocessing starts, such as its resource tracker, shows what its parent has wiped.
static void reveal_parent(const Processes *processes, const Process *child) {
    Process *parent = child->parent;
    if (!child->part_of_parent || child->stat.forked || child->environment_is_guessed ||
        !parent->environment_is_guessed || is_pinned(processes, parent->host_pid) ||
        processes_find(processes, parent->host_pid) != parent)
        return;
    process_set_environment(parent, child->environment);
    notify(processes, processes->hooks.changed, parent);
}

static void add(Processes *processes, Process *process) {
    if (!process)
        return;
    Process *former = processes_find(processes, process->host_pid);
    if (former)
        former->replaced = true;
    notify(processes, processes->hooks.forgotten, former);
    reveal_parent(processes, process);
    g_hash_table_replace(processes->running, GINT_TO_POINTER(process->host_pid), process);
    notify(processes, processes->hooks.appeared, process);
}

static void end(Processes *processes, Process *process, int wait_status, int64_t exit_us) {
    process->exit_us = exit_us;
    process->wait_status = wait_status;
    g_hash_table_steal(processes->running, GINT_TO_POINTER(process->host_pid));
    g_hash_table_remove(processes->pinned, GINT_TO_POINTER(process->host_pid));
    g_queue_push_tail(&processes->ended, process);
    processes->ended_in[processes->polls % LINGER_POLLS]++;
    notify(processes, processes->hooks.exited, process);
}

static void read_anew(Processes *processes, int host_pid, int generation);

// Of a process whose fork went unseen.
static Process *find_parent(Processes *processes, int host_pid, int generation) {
    ProcessStat stat;
    if (!process_read_stat(host_pid, &stat) || stat.parent_pid <= 0)
        return NULL;
    if (!processes_find(processes, stat.parent_pid) && generation < MAX_UNREAD_ANCESTORS)
        read_anew(processes, stat.parent_pid, generation + 1);
    return processes_find(processes, stat.parent_pid);
}

static void read_anew(Processes *processes, int host_pid, int generation) {
    g_autoptr(Fork) fork = take_fork(processes, host_pid);
    Process *known = processes_find(processes, host_pid);
    bool pinned = known && is_pinned(processes, host_pid);
    if (pinned && !known->view)
        return;
    Process *parent = fork ? fork->parent : known ? known->parent : find_parent(processes, host_pid, generation);
    g_autoptr(Process) process = process_read(host_pid, parent);
    // A process that is already dying has no view left, and what was known of it is better.
    bool readable = process && process->view;
    if (readable && pinned) {
        process_update(known, process);
        notify(processes, processes->hooks.changed, known);
    } else if (readable || (!known && !fork)) {
        add(processes, g_steal_pointer(&process));
    } else if (fork) {
        g_hash_table_insert(processes->forks, GINT_TO_POINTER(host_pid), g_steal_pointer(&fork));
    }
}

static void add_unread(Processes *processes, int host_pid, const Fork *fork) {
    if (fork && fork->parent)
        add(processes, process_inherit(fork->parent, host_pid, fork->time_us));
}

// Brings a process's record up to date with the news so far.
static void settle(Processes *processes, int host_pid) {
    if (!g_hash_table_remove(processes->changed, GINT_TO_POINTER(host_pid)) &&
        !g_hash_table_contains(processes->forks, GINT_TO_POINTER(host_pid)))
        return;
    read_anew(processes, host_pid, 0);
    g_autoptr(Fork) fork = take_fork(processes, host_pid);
    add_unread(processes, host_pid, fork);
}

static void note_fork(Processes *processes, const ProcessNews *news) {
    const Fork *unread = g_hash_table_lookup(processes->forks, GINT_TO_POINTER(news->parent_pid));
    g_autoptr(Process) grandparent = unread && unread->parent ? process_ref(unread->parent) : NULL;
    settle(processes, news->parent_pid);
    Process *parent = processes_find(processes, news->parent_pid) ?: grandparent;
    Fork fork = {parent ? process_ref(parent) : NULL, news->time_us};
    g_hash_table_replace(processes->forks, GINT_TO_POINTER(news->host_pid), g_memdup2(&fork, sizeof fork));
}

static void take_exit(Processes *processes, const ProcessNews *news) {
    g_autoptr(Fork) fork = take_fork(processes, news->host_pid);
    add_unread(processes, news->host_pid, fork);
    g_hash_table_remove(processes->changed, GINT_TO_POINTER(news->host_pid));
    Process *process = processes_find(processes, news->host_pid);
    bool unread = fork || (process && process->view && !process->stat.start_ticks);
    if (unread && news->time_us - (fork ? fork->time_us : process->start_us) > NOTABLE_LIFE_US)
        processes->miss = "the agent got too little CPU time to inspect some processes; ranks may be missing";
    if (process)
        end(processes, process, news->wait_status, news->time_us);
}

static bool is_agent_or_tool(const Processes *processes, int host_pid) {
    return host_pid == getpid() || (is_pinned(processes, host_pid) && !processes_find(processes, host_pid)->view);
}

static void take_news(Processes *processes, const ProcessNews *news) {
    // The tools that the agent polls, and their children, get an empty record, and are not read.
    if (news->kind == NEWS_FORK && is_agent_or_tool(processes, news->parent_pid)) {
        Process *tool = process_new(news->host_pid);
        add(processes, tool);
        processes_pin(processes, tool);
        return;
    }
    switch (news->kind) {
    case NEWS_FORK:
        note_fork(processes, news);
        break;
    case NEWS_CHANGE:
        g_hash_table_add(processes->changed, GINT_TO_POINTER(news->host_pid));
        break;
    case NEWS_EXIT:
        take_exit(processes, news);
        break;
    case NEWS_LOST:
        processes->news_lost = processes->overflowing = true;
        processes->miss = "the kernel dropped news of processes; brief ranks and exit statuses may be missing";
        break;
    }
}

static int compare_pids(const void *a, const void *b) {
    return ORDER(GPOINTER_TO_INT(a), GPOINTER_TO_INT(b));
}

// Of a table that has host pids for keys, and in the order in which they started, as far as that shows.
static void settle_all(Processes *processes, GHashTable *table) {
    g_autoptr(GList) host_pids = g_list_sort(g_hash_table_get_keys(table), compare_pids);
    for (const GList *each = host_pids; each; each = each->next)
        settle(processes, GPOINTER_TO_INT(each->data));
}

// Returns whether there was any.
static bool read_news(Processes *processes) {
    int count = 0;
    for (ProcessNews news; count < NEWS_PER_TURN && connector_read(processes->connector_fd, &news); count++)
        take_news(processes, &news);
    settle_all(processes, processes->changed);
    processes->overflowing &= count == NEWS_PER_TURN;
    processes->recent_news += count;
    return count > 0;
}

static void on_rested(uv_timer_t *rest);

static void rest_a_while(const Processes *processes) {
    uv_timer_start(processes->rest, on_rested,
                   processes->recent_news > STORM_NEWS ? STORM_INTERVAL_MS : BUSY_INTERVAL_MS, 0);
}

static void on_news(uv_poll_t *poll, int status, int events G_GNUC_UNUSED) {
    Processes *processes = poll->data;
    read_news(processes);
    if (processes->recent_news > BUSY_NEWS) {
        uv_poll_stop(poll);
        rest_a_while(processes);
    } else if (status < 0) { // an overflow is a socket error, at which libuv stops polling
        uv_poll_start(poll, UV_READABLE, on_news);
    }
}

static void on_rested(uv_timer_t *rest) {
    Processes *processes = rest->data;
    if (read_news(processes))
        rest_a_while(processes);
    else
        uv_poll_start(processes->connector, UV_READABLE, on_news);
}

static void recheck(Processes *processes, Process *process) {
    ProcessStat stat;
    bool same = process_read_stat(process->host_pid, &stat) &&
                (stat.start_ticks == process->stat.start_ticks || !process->stat.start_ticks);
    if (!same || stat.ended)
        end(processes, process, same ? stat.wait_status : -1, g_get_real_time());
    else if (stat.environment_address != process->stat.environment_address)
        read_anew(processes, process->host_pid, 0);
}

static void recheck_running(Processes *processes, bool all) {
    int64_t young_us = g_get_real_time() - YOUNG_US;
    g_autoptr(GList) running = g_hash_table_get_values(processes->running);
    for (const GList *each = running; each; each = each->next) {
        Process *process = each->data;
        if (all || process->start_us > young_us || is_pinned(processes, process->host_pid) ||
            (process->host_pid + processes->polls) % POLLS_PER_ROUND == 0)
            recheck(processes, process);
    }
}

void processes_scan(Processes *processes) {
    g_autoptr(GDir) folder = g_dir_open("/proc", 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        int host_pid = (int)span_int(span_of(name), 0);
        if (host_pid > 0 && !processes_find(processes, host_pid))
            read_anew(processes, host_pid, 0);
    }
}

static bool any_pid_is_new(Processes *processes) {
    g_autofree char *before = g_steal_pointer(&processes->last_pid);
    g_file_get_contents("/proc/sys/kernel/ns_last_pid", &processes->last_pid, NULL, NULL);
    return !before || g_strcmp0(before, processes->last_pid) != 0;
}

static void forget_ended(Processes *processes) {
    for (unsigned *due = &processes->ended_in[processes->polls % LINGER_POLLS]; *due > 0; --*due) {
        g_autoptr(Process) process = g_queue_pop_head(&processes->ended);
        notify(processes, processes->hooks.forgotten, process);
    }
}

void processes_catch_up(Processes *processes) {
    // News that still waits would make the forks' records wrong, and has exit statuses that /proc no longer has.
    if (processes->connector)
        read_news(processes);
    else if (any_pid_is_new(processes))
        processes_scan(processes);
    settle_all(processes, processes->forks);
}

void processes_poll(Processes *processes) {
    processes->polls++;
    forget_ended(processes);
    processes->recent_news /= 2;
    if (!processes->connector)
        recheck_running(processes, false);
    processes_catch_up(processes);
    if (processes->miss)
        processes->hooks.missed(g_steal_pointer(&processes->miss), processes->hooks.user);
    if (!processes->news_lost)
        return;
    recheck_running(processes, true);
    processes_scan(processes);
    processes->news_lost = processes->overflowing;
}

Process *processes_find_beside(const Processes *processes, const Process *other, int pid) {
    GHashTableIter each;
    g_hash_table_iter_init(&each, processes->running);
    for (Process *process; g_hash_table_iter_next(&each, NULL, (void **)&process);)
        if (process->pid == pid && process->view == other->view && process->uid == other->uid)
            return process;
    return NULL;
}

const Process *processes_find_reader(const Processes *processes, uint64_t pipe, uid_t uid) {
    const Process *newest = NULL;
    GHashTableIter each;
    g_hash_table_iter_init(&each, processes->running);
    for (const Process *process; g_hash_table_iter_next(&each, NULL, (void **)&process);) {
        if (process->input_pipe != pipe || process->uid != uid)
            continue;
        if (g_str_equal(process->stat.name, "tee"))
            return process;
        if (!newest || process->host_pid > newest->host_pid)
            newest = process;
    }
    return newest;
}

static bool writes_to(const Process *process, const char *path, uint64_t pipe) {
    for (Place place = PLACE_STDOUT; place <= PLACE_STDERR; place++)
        if (g_strcmp0(process->paths[place], path) == 0 || (pipe && process->pipes[place] == pipe))
            return true;
    return false;
}

bool processes_share_console(const Processes *processes, const Process *process, Place place) {
    g_autoptr(GList) all =
        g_list_concat(g_hash_table_get_values(processes->running), g_list_copy(processes->ended.head));
    for (const GList *each = all; each; each = each->next) {
        const Process *other = each->data;
        bool related = other == process || other->host_pid == process->stat.parent_pid ||
                       other->stat.parent_pid == process->host_pid;
        if (!related && writes_to(other, process->paths[place], process->pipes[place]))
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
        .rest = timer_new(loop, processes),
        .connector_fd = connector_open(&error),
    };
    if (error)
        log_warning("%s", error->message);
    else
        processes->connector = poll_new(loop, processes->connector_fd, on_news, processes);
    return processes;
}

void processes_free(Processes *processes) {
    handle_close(processes->connector);
    handle_close(processes->rest);
    fd_clear(&processes->connector_fd);
    g_hash_table_unref(processes->running);
    g_hash_table_unref(processes->pinned);
    g_hash_table_unref(processes->forks);
    g_hash_table_unref(processes->changed);
    g_queue_clear_full(&processes->ended, (GDestroyNotify)process_unref);
    g_free(processes->last_pid);
    g_free(processes);
}
