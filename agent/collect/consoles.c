#include "agent/collect/consoles.h"

#include <fcntl.h>

#include "agent/collect/files.h"
#include "agent/gap.h"
#include "common/each.h"
#include "common/source.h"

#define KEY_PREFIX "console/"
#define DOCKER_CONTAINERS "/var/lib/docker/containers"

enum { LINGER_US = 5 * G_USEC_PER_SEC };

typedef struct {
    Spool *spool;
    char *key;
    Tail *tail;
    LogOrigin *first_rank;
    GPtrArray *writers; // Process, not owned
    bool shared;        // by several ranks
    bool mixed;         // by several jobs, so that a line says nothing about any
    int64_t left_at_us; // monotonic
} Console;

struct Consoles {
    Tails *tails;
    Spool *spool;
    const Processes *processes;
    const char *host_log_dir;
    GPtrArray *open;
};

static void emit_for_writer(const Fd__Event *event, void *user) {
    const Console *console = user;
    Fd__Event attributed = *event;
    if (!console->shared) {
        attributed.process = EVENT_STRING(console->first_rank->process);
        attributed.pid = console->first_rank->pid;
    }
    if (!console->mixed)
        event_emit(spool_sink(console->spool), &attributed);
}

static void console_free(void *data) {
    Console *console = data;
    g_clear_pointer(&console->tail, tail_free);
    g_ptr_array_unref(console->writers);
    log_origin_free(console->first_rank);
    g_free(console->key);
    g_free(console);
}

static void close_console(Consoles *consoles, Console *console) {
    tail_finish(g_steal_pointer(&console->tail));
    g_ptr_array_remove(consoles->open, console);
}

static Console *find_console(const Consoles *consoles, const char *key) {
    EACH (Console, console, consoles->open) {
        if (g_str_equal(console->key, key))
            return console;
    }
    return NULL;
}

// Returns whether the process has joined an open console.
static bool join(Consoles *consoles, Console *console, const Process *process, const LogOrigin *rank) {
    bool same_job = g_str_equal(console->first_rank->job, rank->job);
    if (!same_job && console->writers->len == 0) {
        close_console(consoles, console);
        return false;
    }
    if (!g_ptr_array_find(console->writers, process, NULL)) {
        console->mixed |= !same_job;
        console->shared = true;
        g_ptr_array_add(console->writers, (void *)process);
    }
    return true;
}

static void attach(Consoles *consoles, const Process *process, const LogOrigin *rank, LogReaderSpec spec, bool shared) {
    struct stat folder;
    if (spec.folder_fd < 0 || !storage_stat(spec.folder_fd, "", &folder))
        return;
    g_autofree char *name = g_path_get_basename(spec.origin.file);
    g_autofree char *key =
        g_strdup_printf(KEY_PREFIX "%ju:%ju/%s", (uintmax_t)folder.st_dev, (uintmax_t)folder.st_ino, name);
    Console *console = find_console(consoles, key);
    if (console && join(consoles, console, process, rank))
        return;
    if (tails_count_owned(consoles->tails, spec.owner) >= MAX_FILES_OF_USER) {
        gap_report_sparingly(spool_sink(consoles->spool), rank, "a log is not read, because its user has too many");
        return;
    }
    console = g_new(Console, 1);
    *console = (Console){consoles->spool, g_steal_pointer(&key), .first_rank = log_origin_copy(rank),
                         .writers = g_ptr_array_new(), .shared = shared};
    spec.name = name;
    spec.origin = (LogOrigin){spec.origin.source, spec.origin.file, rank->job,
                              .pid = -1,          .device = -1,     .zone_offset_us = rank->zone_offset_us};
    spec.sink = (EventSink){emit_for_writer, console};
    console->tail = tail_new(consoles->tails, console->key, &spec);
    g_ptr_array_add(console->writers, (void *)process);
    g_ptr_array_add(consoles->open, console);
}

static void attach_file(Consoles *consoles, const Process *process, const LogOrigin *rank, Place place) {
    const char *path = process->paths[place];
    g_autofree char *folder = g_path_get_dirname(path);
    g_auto(Fd) folder_fd = view_resolve(process->view, folder, NULL);
    LogReaderSpec spec = {folder_fd, .owner = process->uid, .origin = {SOURCE_CONSOLE, path},
                          .first_offset = process->first_offsets[place]};
    attach(consoles, process, rank, spec, processes_share_console(consoles->processes, process, place));
}

void consoles_attach_shared(Consoles *consoles, const Process *process, const LogOrigin *rank, LogReaderSpec spec) {
    attach(consoles, process, rank, spec, true);
}

static char *find_container_log(const char *host_log_dir, const char *id) {
    g_autofree char *pattern = g_strdup_printf("containers/*-%s.log", id);
    g_autofree char *docker_log = g_strdup_printf(DOCKER_CONTAINERS "/%s/%s-json.log", id, id);
    g_autoptr(GPtrArray) found = storage_glob(host_log_dir, (const char *[]){pattern, NULL});
    return found ? storage_real_path(*(GStrv)found->pdata[0] ?: docker_log) : NULL;
}

static void attach_container_log(Consoles *consoles, const Process *process, const LogOrigin *rank) {
    g_autofree char *path = find_container_log(consoles->host_log_dir, process->container_id);
    if (!path)
        return;
    g_autofree char *folder = g_path_get_dirname(path);
    g_auto(Fd) folder_fd = storage_open(AT_FDCWD, folder, O_PATH, NULL);
    LogReaderSpec spec = {folder_fd, .owner = ANY_OWNER, .origin = {SOURCE_CONSOLE, path},
                          .first_offset = process_first_offset(process, path)};
    attach(consoles, process, rank, spec, true);
}

void consoles_attach(Consoles *consoles, const Process *process, const LogOrigin *rank) {
    if (process->stat.forked && processes_parent_is_pinned(consoles->processes, process))
        return;
    for (Place place = PLACE_STDOUT; place <= PLACE_STDERR; place++)
        if (process->paths[place])
            attach_file(consoles, process, rank, place);
    if (process->container_id && consoles->host_log_dir)
        attach_container_log(consoles, process, rank);
}

bool consoles_are_drained(const Consoles *consoles, const Process *process) {
    bool drained = true;
    EACH (Console, console, consoles->open) {
        if (g_ptr_array_find(console->writers, process, NULL))
            drained &= tail_is_drained(console->tail);
    }
    return drained;
}

void consoles_detach(Consoles *consoles, const Process *process) {
    EACH (Console, console, consoles->open) {
        if (!g_ptr_array_remove(console->writers, (void *)process))
            continue;
        console->left_at_us = g_get_monotonic_time();
        // The parser may hold the end of a traceback, which must go before the exit.
        if (console->writers->len == 0)
            log_reader_renew(tail_reader(console->tail));
    }
}

void consoles_sweep(const Consoles *consoles) {
    g_auto(GStrv) keys = spool_bookmark_keys(consoles->spool, KEY_PREFIX);
    for (char **key = keys; *key; key++)
        if (!find_console(consoles, *key))
            spool_set_bookmark(consoles->spool, *key, NULL);
}

void consoles_poll(Consoles *consoles) {
    for (unsigned i = consoles->open->len; i-- > 0;) {
        Console *console = consoles->open->pdata[i];
        if (console->writers->len == 0 && g_get_monotonic_time() - console->left_at_us > LINGER_US)
            close_console(consoles, console);
    }
}

Consoles *consoles_new(Tails *tails, Spool *spool, const Processes *processes, const char *host_log_dir) {
    Consoles *consoles = g_new(Consoles, 1);
    *consoles = (Consoles){tails, spool, processes, host_log_dir, g_ptr_array_new_with_free_func(console_free)};
    return consoles;
}

void consoles_free(Consoles *consoles) {
    g_ptr_array_unref(consoles->open);
    g_free(consoles);
}
