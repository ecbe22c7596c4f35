#include "agent/collect/ranks/consoles.h"

#include <fcntl.h>

#include "agent/collect/process/ancestry.h"
#include "agent/collect/process/containers.h"
#include "agent/collect/ranks/console_writers.h"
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
    Spool *spool;
    char *key;
    Tail *tail;
    const char *source;
    char *shown_path;
    LogOrigin *owner;          // a rank of the job that its lines go to
    GPtrArray *writers;        // ConsoleWriter
    GPtrArray *late_launchers; // Process; of jobs that left it while it was mixed, and whose summary is still to come
    Process *launcher;         // or NULL
    bool shared;               // by several ranks, or with their launcher
    bool mixed;                // by several jobs, so that a line says nothing about any
    int64_t left_at_us;        // monotonic; when its last rank left, or its launcher was last seen after that
    int64_t idle_at_us;        // monotonic; when its last rank left
} Console;

struct Consoles {
    Tails *tails;
    Spool *spool;
    const Processes *processes;
    const char *host_log_dir;
    GPtrArray *open;
    GHashTable *closed; // key -> monotonic time; their bookmarks are still there
};

// One process's wish to have a file followed.
typedef struct {
    Process *process;
    const LogOrigin *rank;
    Process *launcher; // or NULL
    bool shared;
} Writer;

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
    g_ptr_array_unref(console->late_launchers);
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

// A data loader's worker leaves the console its rank's own.
static bool is_forked_from_writer(const Console *console, const Process *process) {
    return process->stat.forked && console_writers_find(console->writers, process->parent);
}

static void choose_owner(Console *console) {
    bool mixed = false;
    const ConsoleWriter *owner = console_writers_owner(console->writers, &mixed);
    if (!owner)
        return;
    mixed |= console->late_launchers->len > 0;
    // What is unread, or held by the parser, may be the other job's.
    if (console->mixed && !mixed) {
        tail_catch_up(console->tail);
        log_reader_renew(tail_reader(console->tail));
    }
    console->mixed = mixed;
    if (!g_str_equal(console->owner->job, owner->rank->job)) {
        log_origin_free(console->owner);
        console->owner = log_origin_copy(owner->rank);
    }
}

static void add_writer(Console *console, const Writer *writer) {
    if (!console_writers_find(console->writers, writer->process)) {
        console_writers_add(console->writers, writer->process, writer->rank);
        choose_owner(console);
    }
    if (writer->launcher && writer->launcher != console->launcher) {
        g_clear_pointer(&console->launcher, process_unref);
        console->launcher = process_ref(writer->launcher);
    }
}

// Returns whether the process has joined an open console. One that an ended job has left is closed instead.
static bool join(Consoles *consoles, Console *console, const Writer *writer) {
    bool same_job = g_str_equal(console->owner->job, writer->rank->job);
    bool known = console_writers_find(console->writers, writer->process);
    if (!same_job && !known && !has_running_writer(console)) {
        if (console->writers->len > 0)
            tail_catch_up(console->tail);
        close_console(consoles, console);
        return false;
    }
    console->shared |= (!known || writer->shared) && !is_forked_from_writer(console, writer->process);
    add_writer(console, writer);
    return true;
}

static void attach(Consoles *consoles, const Writer *writer, LogReaderSpec spec) {
    struct stat folder;
    if (spec.folder_fd < 0 || !storage_stat(spec.folder_fd, "", &folder))
        return;
    g_autofree char *name = g_path_get_basename(spec.origin.file);
    g_autofree char *key =
        g_strdup_printf(KEY_PREFIX "%ju:%ju/%s", (uintmax_t)folder.st_dev, (uintmax_t)folder.st_ino, name);
    Console *console = find_console(consoles, key);
    if (console && join(consoles, console, writer))
        return;
    const LogOrigin *rank = writer->rank;
    if (tails_count_owned(consoles->tails, spec.owner) >= MAX_FILES_OF_USER) {
        gap_report_sparingly(spool_sink(consoles->spool), rank, "a log is not read, because its user has too many");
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
                         .writers = console_writers_new(),
                         .late_launchers = g_ptr_array_new_with_free_func((GDestroyNotify)process_unref),
                         .shared = writer->shared};
    spec.name = name;
    spec.origin = (LogOrigin){spec.origin.source, spec.origin.file, rank->job,
                              .pid = -1,          .device = -1,     .zone_offset_us = rank->zone_offset_us};
    spec.sink = (EventSink){emit_for_writer, console};
    console->tail = tail_new(consoles->tails, console->key, &spec);
    add_writer(console, writer);
    g_ptr_array_add(consoles->open, console);
}

static void attach_file(Consoles *consoles, const Writer *writer, Place place) {
    const Process *process = writer->process;
    const char *path = process->paths[place];
    g_autofree char *folder = g_path_get_dirname(path);
    g_auto(Fd) folder_fd = view_resolve(process->view, folder, NULL);
    attach(consoles, writer,
           (LogReaderSpec){folder_fd, .owner = process->uid, .origin = {SOURCE_CONSOLE, path},
                           .first_offset = process->first_offsets[place]});
}

void consoles_attach_shared(Consoles *consoles, Process *process, const LogOrigin *rank, LogReaderSpec spec) {
    attach(consoles, &(Writer){process, rank, .shared = true}, spec);
}

static void attach_container_log(Consoles *consoles, const Writer *writer) {
    g_autofree char *path = container_log(consoles->host_log_dir, writer->process->container_id);
    if (!path)
        return;
    g_autofree char *folder = g_path_get_dirname(path);
    g_auto(Fd) folder_fd = storage_open(AT_FDCWD, folder, O_PATH, NULL);
    attach(consoles, writer,
           (LogReaderSpec){folder_fd, .owner = ANY_OWNER, .origin = {SOURCE_CONSOLE, path},
                           .first_offset = process_first_offset(writer->process, path)});
}

static bool prints_to_files(const Process *process) {
    return process->paths[PLACE_STDOUT] && process->paths[PLACE_STDERR];
}

void consoles_attach(Consoles *consoles, Process *process, const LogOrigin *rank) {
    Process *launcher = lineage_launcher(process);
    for (Place place = PLACE_STDOUT; place <= PLACE_STDERR; place++) {
        if (!process->paths[place])
            continue;
        bool shared = processes_share_console(consoles->processes, process, place);
        attach_file(consoles, &(Writer){process, rank, .shared = shared}, place);
    }
    Writer with_launcher = {process, rank, launcher, .shared = true};
    for (Place place = PLACE_LAUNCHER_STDOUT; place <= PLACE_LAUNCHER_STDERR; place++)
        if (process->paths[place])
            attach_file(consoles, &with_launcher, place);
    if (!prints_to_files(process) || (launcher && !prints_to_files(launcher)))
        attach_container_log(consoles, &with_launcher);
}

void consoles_share(Consoles *consoles, const Process *process) {
    EACH (Console, console, consoles->open)
        console->shared |= console->writers->len > 1 && console_writers_find(console->writers, process);
}

bool consoles_are_drained(const Consoles *consoles, const Process *process) {
    bool drained = true;
    EACH (Console, console, consoles->open) {
        if (console_writers_find(console->writers, process))
            drained &= tail_is_drained(console->tail);
    }
    return drained;
}

static void note_late_launcher(Console *console, Process *launcher) {
    EACH (const ConsoleWriter, writer, console->writers)
        if (lineage_descends_from(writer->process, launcher))
            return;
    g_ptr_array_add(console->late_launchers, process_ref(launcher));
}

void consoles_detach(Consoles *consoles, const Process *process) {
    EACH (Console, console, consoles->open) {
        ConsoleWriter *writer = console_writers_find(console->writers, process);
        if (!writer)
            continue;
        Process *launcher = lineage_launcher(writer->process);
        g_ptr_array_remove(console->writers, writer);
        if (console->mixed && launcher)
            note_late_launcher(console, launcher);
        choose_owner(console);
        console->left_at_us = console->idle_at_us = g_get_monotonic_time();
        // The parser may hold the end of a traceback, which must go before the exit.
        if (console->writers->len == 0)
            log_reader_renew(tail_reader(console->tail));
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
    for (unsigned i = console->late_launchers->len; i-- > 0;)
        if (!processes_is_running(consoles->processes, console->late_launchers->pdata[i]))
            g_ptr_array_remove_index(console->late_launchers, i);
    choose_owner(console);
    EACH (const ConsoleWriter, writer, console->writers) {
        LogOrigin origin = *writer->rank;
        origin.source = console->source;
        origin.file = console->shown_path;
        if (console->mixed && !writer->is_launcher)
            gap_report_sparingly(spool_sink(consoles->spool), &origin, "is not read while another job writes it too");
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
