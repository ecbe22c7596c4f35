#include "agent/collect/ranks/consoles.h"

#include <fcntl.h>

#include "agent/collect/process/containers.h"
#include "agent/collect/process/environment.h"
#include "agent/collect/ranks/rank_record.h"
#include "agent/collect/storage/files.h"
#include "agent/uplink/gap.h"
#include "common/each.h"
#include "common/source.h"

#define KEY_PREFIX "console/"

// How long a console is read after its last rank: without a known launcher, and while the launcher runs. torchrun may
// wait five minutes for the other nodes.
#define LINGER_US (5 * G_TIME_SPAN_SECOND)
#define LAUNCHER_LINGER_US (10 * G_TIME_SPAN_MINUTE)
// After the launcher's exit, for what is still in a pipe.
#define PIPE_LINGER_US G_TIME_SPAN_SECOND
// For this long the next job that appends to the file might be given the last one's lines.
#define REMEMBER_US (2 * G_TIME_SPAN_MINUTE)

typedef struct {
    HostProcess *process;
    LogOrigin *rank;
    bool lacks_job_id; // it has no job id, rendezvous or Ray job
    bool is_launcher;  // of another writer, past or present, whose job its lines are
} ConsoleWriter;

typedef struct {
    Spool *spool;
    char *key;
    Tail *tail;
    const char *source;
    char *shown_path;
    LogOrigin *owner;   // a rank of the job that its lines go to
    GPtrArray *writers; // ConsoleWriter, in the order of their arrival
    // HostProcess; of jobs that left it while it was mixed, and whose summary is still to come.
    GPtrArray *pending_launchers;
    HostProcess *launcher; // or NULL
    bool shared;           // by several ranks, or with their launcher
    bool mixed;            // by several jobs, so that a line says nothing about any
    int64_t left_at_us;    // monotonic; when its last rank left, or its launcher was last seen after that
    int64_t idle_at_us;    // monotonic; when its last rank left
} Console;

struct Consoles {
    Tails *tails;
    Spool *spool;
    const Processes *processes;
    const char *host_log_dir;
    GPtrArray *open;
    GHashTable *closed; // key -> monotonic time; their bookmarks are still there
};

// A process's request to have a file followed.
typedef struct {
    HostProcess *process;
    const LogOrigin *rank;
    HostProcess *launcher; // or NULL
    bool shared;
} ConsoleRequest;

static void writer_free(void *data) {
    ConsoleWriter *writer = data;
    process_unref(writer->process);
    log_origin_free(writer->rank);
    g_free(writer);
}

static ConsoleWriter *find_writer(const GPtrArray *writers, const HostProcess *process) {
    EACH (ConsoleWriter, writer, writers)
        if (writer->process == process)
            return writer;
    return NULL;
}

static bool has_same_job(const ConsoleWriter *a, const ConsoleWriter *b) {
    return g_str_equal(a->rank->job, b->rank->job);
}

static bool has_launched(const ConsoleWriter *a, const ConsoleWriter *b) {
    return !has_same_job(a, b) && (!b->lacks_job_id || process_worker(b->process)) &&
           process_descends_from(b->process, a->process);
}

static void append_writer(GPtrArray *writers, HostProcess *process, const LogOrigin *rank) {
    g_autofree char *job = environment_job(process->environment, "");
    ConsoleWriter *added = g_new(ConsoleWriter, 1);
    *added = (ConsoleWriter){process_ref(process), log_origin_copy(rank),
                             .lacks_job_id = !*job && !environment_ray_job(process->environment)};
    EACH (ConsoleWriter, other, writers) {
        other->is_launcher |= has_launched(other, added);
        added->is_launcher |= has_launched(added, other);
    }
    g_ptr_array_add(writers, added);
}

// The aggregator may yet join programs that lack a job id, by their rank table or their communicator.
static bool may_be_one_job(const ConsoleWriter *a, const ConsoleWriter *b) {
    return has_same_job(a, b) || process_descends_from(b->process, a->process) ||
           (a->lacks_job_id && b->lacks_job_id && a->process->rootfs == b->process->rootfs &&
            a->process->uid == b->process->uid);
}

// The writer whose job the lines are; NULL if only launchers are left.
static const ConsoleWriter *find_owner(const GPtrArray *writers) {
    const ConsoleWriter *owner = NULL;
    EACH (const ConsoleWriter, writer, writers)
        if (!writer->is_launcher && (!owner || process_descends_from(owner->process, writer->process)))
            owner = writer;
    return owner;
}

static char *id_of_writer(const Console *console, int pid) {
    EACH (const ConsoleWriter, writer, console->writers)
        if (writer->process->pid == pid)
            return rank_record_id(writer->process);
    return NULL;
}

static void emit_for_writer(const Fd__Event *event, void *user) {
    const Console *console = user;
    Fd__Event attributed = *event;
    attributed.job = EVENT_STRING(console->owner->job);
    // The parser knows a rank that prints its CANN log by its pid alone.
    g_autofree char *id = *event->process ? id_of_writer(console, event->pid) : NULL;
    attributed.process = id ?: attributed.process;
    // A line may name another process as its writer.
    if (!console->shared && (event->pid < 0 || event->pid == console->owner->pid)) {
        attributed.process = EVENT_STRING(console->owner->process);
        attributed.pid = console->owner->pid;
    }
    if (!console->mixed)
        event_emit(spool_sink(console->spool), &attributed);
}

static void console_free(void *data) {
    Console *console = data;
    g_clear_pointer(&console->tail, tail_free);
    g_clear_pointer(&console->launcher, process_unref);
    g_ptr_array_unref(console->writers);
    log_origin_free(console->owner);
    g_ptr_array_unref(console->pending_launchers);
    g_free(console->shown_path);
    g_free(console->key);
    g_free(console);
}

static void close_console(Consoles *consoles, Console *console) {
    tail_suspend(g_steal_pointer(&console->tail));
    g_hash_table_replace(consoles->closed, g_steal_pointer(&console->key),
                         g_memdup2(&(int64_t){g_get_monotonic_time()}, sizeof(int64_t)));
    g_ptr_array_remove(consoles->open, console);
}

static Console *find_console(const Consoles *consoles, const char *key) {
    EACH (Console, console, consoles->open) {
        if (g_str_equal(console->key, key))
            return console;
    }
    return NULL;
}

static bool has_running_writer(const Console *console) {
    EACH (const ConsoleWriter, writer, console->writers)
        if (!writer->process->exit_us && !writer->is_launcher)
            return true;
    return false;
}

// A fork of a writer, such as a data loader's worker, does not make the console shared.
static bool is_forked_from_writer(const Console *console, const HostProcess *process) {
    return process->stat.forked && find_writer(console->writers, process->parent);
}

static void choose_owner(Console *console) {
    const ConsoleWriter *owner = find_owner(console->writers);
    if (!owner)
        return;
    bool mixed = console->pending_launchers->len > 0;
    EACH (const ConsoleWriter, writer, console->writers)
        mixed |= !writer->is_launcher && !may_be_one_job(owner, writer);
    // What is unread, or held by the parser, may be the other job's.
    if (console->mixed && !mixed) {
        tail_catch_up(console->tail);
        log_reader_restart_stream(tail_reader(console->tail));
    }
    console->mixed = mixed;
    if (!g_str_equal(console->owner->job, owner->rank->job)) {
        log_origin_free(console->owner);
        console->owner = log_origin_copy(owner->rank);
    }
}

static void add_writer(Console *console, const ConsoleRequest *request) {
    if (!find_writer(console->writers, request->process)) {
        append_writer(console->writers, request->process, request->rank);
        choose_owner(console);
    }
    if (request->launcher && request->launcher != console->launcher) {
        g_clear_pointer(&console->launcher, process_unref);
        console->launcher = process_ref(request->launcher);
    }
}

// Returns whether the process has joined an open console. One that an ended job has left is closed instead.
static bool join(Consoles *consoles, Console *console, const ConsoleRequest *request) {
    bool same_job = g_str_equal(console->owner->job, request->rank->job);
    bool known = find_writer(console->writers, request->process);
    if (!same_job && !known && !has_running_writer(console)) {
        if (console->writers->len > 0)
            tail_catch_up(console->tail);
        close_console(consoles, console);
        return false;
    }
    console->shared |= (!known || request->shared) && !is_forked_from_writer(console, request->process);
    add_writer(console, request);
    return true;
}

static void attach(Consoles *consoles, const ConsoleRequest *request, LogReaderSpec spec) {
    struct stat folder;
    if (spec.folder_fd < 0 || !storage_stat(spec.folder_fd, "", &folder))
        return;
    g_autofree char *name = g_path_get_basename(spec.origin.file);
    g_autofree char *key =
        g_strdup_printf(KEY_PREFIX "%ju:%ju/%s", (uintmax_t)folder.st_dev, (uintmax_t)folder.st_ino, name);
    Console *console = find_console(consoles, key);
    if (console && join(consoles, console, request))
        return;
    const LogOrigin *rank = request->rank;
    if (tails_count_owned(consoles->tails, spec.owner) >= MAX_FILES_OF_USER) {
        gap_report_rate_limited(spool_sink(consoles->spool), rank, "a log is not read, because its user has too many");
        return;
    }
    if (g_hash_table_remove(consoles->closed, key) && spec.first_offset > 0)
        spool_set_bookmark(consoles->spool, key, NULL);
    console = g_new(Console, 1);
    *console = (Console){consoles->spool,
                         g_steal_pointer(&key),
                         .owner = log_origin_copy(rank),
                         .source = spec.origin.source,
                         .shown_path = g_utf8_make_valid(spec.origin.file, -1),
                         .writers = g_ptr_array_new_with_free_func(writer_free),
                         .pending_launchers = g_ptr_array_new_with_free_func((GDestroyNotify)process_unref),
                         .shared = request->shared};
    spec.name = name;
    spec.origin = (LogOrigin){spec.origin.source, spec.origin.file, rank->job,
                              .pid = -1,          .device = -1,     .zone_offset_us = rank->zone_offset_us};
    spec.sink = (EventSink){emit_for_writer, console};
    console->tail = tail_new(consoles->tails, console->key, &spec);
    add_writer(console, request);
    g_ptr_array_add(consoles->open, console);
}

static void attach_file(Consoles *consoles, const ConsoleRequest *request, PathKind kind) {
    const HostProcess *process = request->process;
    const char *path = process->paths[kind];
    g_autofree char *folder = g_path_get_dirname(path);
    g_auto(Fd) folder_fd = rootfs_resolve(process->rootfs, folder, NULL);
    attach(consoles, request,
           (LogReaderSpec){folder_fd, .owner = process->uid, .origin = {SOURCE_CONSOLE, path},
                           .first_offset = process->first_offsets[kind]});
}

void consoles_attach_shared(Consoles *consoles, HostProcess *process, const LogOrigin *rank, LogReaderSpec spec) {
    attach(consoles, &(ConsoleRequest){process, rank, .shared = true}, spec);
}

static void attach_container_log(Consoles *consoles, const ConsoleRequest *request) {
    g_autofree char *path = container_log(consoles->host_log_dir, request->process->container_id);
    if (!path)
        return;
    g_autofree char *folder = g_path_get_dirname(path);
    g_auto(Fd) folder_fd = storage_open(AT_FDCWD, folder, O_PATH, NULL);
    attach(consoles, request,
           (LogReaderSpec){folder_fd, .owner = ANY_OWNER, .origin = {SOURCE_CONSOLE, path},
                           .first_offset = process_first_offset(request->process, path)});
}

static bool prints_to_files(const HostProcess *process) {
    return process->paths[PATH_STDOUT] && process->paths[PATH_STDERR];
}

void consoles_attach(Consoles *consoles, HostProcess *process, const LogOrigin *rank) {
    HostProcess *launcher = process_launcher(process);
    for (PathKind kind = PATH_STDOUT; kind <= PATH_STDERR; kind++) {
        if (!process->paths[kind])
            continue;
        bool shared = processes_share_console(consoles->processes, process, kind);
        attach_file(consoles, &(ConsoleRequest){process, rank, .shared = shared}, kind);
    }
    ConsoleRequest with_launcher = {process, rank, launcher, .shared = true};
    for (PathKind kind = PATH_LAUNCHER_STDOUT; kind <= PATH_LAUNCHER_STDERR; kind++)
        if (process->paths[kind])
            attach_file(consoles, &with_launcher, kind);
    if (!prints_to_files(process) || (launcher && !prints_to_files(launcher)))
        attach_container_log(consoles, &with_launcher);
}

void consoles_share(Consoles *consoles, const HostProcess *process) {
    EACH (Console, console, consoles->open)
        console->shared |= console->writers->len > 1 && find_writer(console->writers, process);
}

bool consoles_are_drained(const Consoles *consoles, const HostProcess *process) {
    bool drained = true;
    EACH (Console, console, consoles->open) {
        if (find_writer(console->writers, process))
            drained &= tail_is_drained(console->tail);
    }
    return drained;
}

static void note_pending_launcher(Console *console, HostProcess *launcher) {
    EACH (const ConsoleWriter, writer, console->writers)
        if (process_descends_from(writer->process, launcher))
            return;
    g_ptr_array_add(console->pending_launchers, process_ref(launcher));
}

void consoles_detach(Consoles *consoles, const HostProcess *process) {
    EACH (Console, console, consoles->open) {
        ConsoleWriter *writer = find_writer(console->writers, process);
        if (!writer)
            continue;
        HostProcess *launcher = process_launcher(writer->process);
        g_ptr_array_remove(console->writers, writer);
        if (console->mixed && launcher)
            note_pending_launcher(console, launcher);
        choose_owner(console);
        console->left_at_us = console->idle_at_us = g_get_monotonic_time();
        // The parser may hold the end of a traceback, which must go before the exit.
        if (console->writers->len == 0)
            log_reader_restart_stream(tail_reader(console->tail));
    }
}

void consoles_sweep(const Consoles *consoles) {
    g_auto(GStrv) keys = spool_bookmark_keys(consoles->spool, KEY_PREFIX);
    for (char **key = keys; *key; key++)
        if (!find_console(consoles, *key) && !g_hash_table_contains(consoles->closed, *key))
            spool_set_bookmark(consoles->spool, *key, NULL);
}

static bool is_over(const Consoles *consoles, Console *console) {
    int64_t now_us = g_get_monotonic_time();
    if (console->writers->len > 0)
        return false;
    if (now_us - console->idle_at_us > LAUNCHER_LINGER_US)
        return true;
    if (console->launcher && processes_is_running(consoles->processes, console->launcher))
        console->left_at_us = now_us;
    return now_us - console->left_at_us > (console->launcher ? PIPE_LINGER_US : LINGER_US) &&
           tail_is_drained(console->tail);
}

static gboolean forget_if_old(void *key, void *closed_at_us, void *spool) {
    if (g_get_monotonic_time() - *(int64_t *)closed_at_us < REMEMBER_US)
        return FALSE;
    spool_set_bookmark(spool, key, NULL);
    return TRUE;
}

static void review_mixed(const Consoles *consoles, Console *console) {
    for (unsigned i = console->pending_launchers->len; i-- > 0;)
        if (!processes_is_running(consoles->processes, console->pending_launchers->pdata[i]))
            g_ptr_array_remove_index(console->pending_launchers, i);
    choose_owner(console);
    EACH (const ConsoleWriter, writer, console->writers) {
        LogOrigin origin = *writer->rank;
        origin.source = console->source;
        origin.file = console->shown_path;
        if (console->mixed && !writer->is_launcher)
            gap_report_rate_limited(spool_sink(consoles->spool), &origin,
                                    "is not read while another job writes it too");
    }
}

void consoles_poll(Consoles *consoles) {
    EACH (Console, console, consoles->open)
        if (console->mixed)
            review_mixed(consoles, console);
    for (unsigned i = consoles->open->len; i-- > 0;)
        if (is_over(consoles, consoles->open->pdata[i]))
            close_console(consoles, consoles->open->pdata[i]);
    g_hash_table_foreach_remove(consoles->closed, forget_if_old, consoles->spool);
}

Consoles *consoles_new(Tails *tails, Spool *spool, const Processes *processes, const char *host_log_dir) {
    Consoles *consoles = g_new(Consoles, 1);
    *consoles = (Consoles){tails,
                           spool,
                           processes,
                           host_log_dir,
                           g_ptr_array_new_with_free_func(console_free),
                           g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    return consoles;
}

void consoles_free(Consoles *consoles) {
    g_ptr_array_unref(consoles->open);
    g_hash_table_unref(consoles->closed);
    g_free(consoles);
}
