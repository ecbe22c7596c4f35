#include "fdctl/offline/reading.h"

#include <stdio.h>
#include <unistd.h>

#include "common/each.h"
#include "common/log.h"
#include "common/phrase.h"
#include "common/secret/records.h"
#include "common/text.h"
#include "fdctl/offline/server_clues.h"
#include "fdctl/offline/shared_logs.h"

enum { PROGRESS_DELAY_US = G_USEC_PER_SEC, PROGRESS_PERIOD_US = G_USEC_PER_SEC / 5, MAX_WARNINGS = 100 };
enum { MOST_HELD = 256 };

typedef struct {
    EventSink sink;
    GMutex lock; // guards the sink and all below
    GCond finished;
    size_t parts, parts_done;
    uint64_t bytes, bytes_done;
    GHashTable *warnings; // a set of "PATH\nREASON", since a gap is sent again when its count rises
    GHashTable *claims;   // Worker -> its table for server_clues_contradict
    GHashTable *shared;   // the set of workers whose logs contradict one another
} WorkersReader;

typedef struct {
    WorkersReader *reader;
    Worker *worker;
    size_t part;
    uint64_t bytes;
    GPtrArray *held; // events that found the lock taken; NULL while there are none
} WorkerPart;

// Needs the lock, as does the next.
static void emit_event(const WorkerPart *task, const Fd__Event *anonymous) {
    Fd__Event event = *anonymous;
    event.node = task->worker->name;
    if (event.fact_case == FD__EVENT__FACT_GAP)
        g_hash_table_add(task->reader->warnings, g_strdup_printf("%s%s%s\n%s", event.node, *event.file ? "/" : "",
                                                                 event.file, event.gap->reason));
    if (event.fact_case == FD__EVENT__FACT_SETTING && !*event.process && event.device < 0)
        g_hash_table_insert(task->worker->settings, g_strdup(event.setting->name), g_strdup(event.setting->value));
    if (event.fact_case == FD__EVENT__FACT_IDENTITY &&
        server_clues_contradict(g_hash_table_lookup(task->reader->claims, task->worker), &event))
        g_hash_table_add(task->reader->shared, task->worker);
    event_emit(task->reader->sink, &event);
}

static void emit_held_events(WorkerPart *task) {
    g_autoptr(GPtrArray) held = g_steal_pointer(&task->held);
    EACH (const Fd__Event, event, held)
        emit_event(task, event);
}

// Copying an event costs less than sleeping on the lock.
static void deliver(const Fd__Event *event, void *user) {
    WorkerPart *task = user;
    g_autoptr(Fd__Event) masked = secret_mask_event(event);
    if (masked)
        event = masked;
    if (task->held && task->held->len == MOST_HELD) {
        g_mutex_lock(&task->reader->lock);
    } else if (!g_mutex_trylock(&task->reader->lock)) {
        task->held = task->held ?: event_array_new();
        event_emit(event_array_sink(task->held), event);
        return;
    }
    emit_held_events(task);
    emit_event(task, event);
    g_mutex_unlock(&task->reader->lock);
}

static void run_task(void *data, G_GNUC_UNUSED void *unused) {
    WorkerPart *task = data;
    collected_read_part(task->worker->collected, task->part, (EventSink){deliver, task});
    WorkersReader *reader = task->reader;
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&reader->lock);
    emit_held_events(task);
    reader->bytes_done += task->bytes;
    if (++reader->parts_done == reader->parts)
        g_cond_signal(&reader->finished);
}

static GArray *plan_tasks(WorkersReader *reader, const GPtrArray *workers) {
    GArray *tasks = g_array_new(FALSE, FALSE, sizeof(WorkerPart));
    EACH (Worker, worker, workers) {
        g_hash_table_insert(reader->claims, worker, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free));
        WorkerPart task = {.reader = reader, .worker = worker};
        collected_read_lack(worker->collected, (EventSink){deliver, &task});
        for (; task.part < collected_part_count(worker->collected); task.part++) {
            task.bytes = collected_part_bytes(worker->collected, task.part);
            reader->bytes += task.bytes;
            g_array_append_val(tasks, task);
        }
    }
    reader->parts = tasks->len;
    return tasks;
}

static void show_progress_until_finished(WorkersReader *reader) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&reader->lock);
    int64_t next_us = g_get_monotonic_time() + PROGRESS_DELAY_US;
    bool was_shown = false;
    while (reader->parts_done < reader->parts) {
        if (g_cond_wait_until(&reader->finished, &reader->lock, next_us))
            continue;
        g_autofree char *done = g_format_size(reader->bytes_done);
        g_autofree char *all = g_format_size(reader->bytes);
        g_autofree char *progress = g_strdup_printf(_("Read %s of %s"), done, all);
        fprintf(stderr, "\r%s\033[K", progress);
        was_shown = true;
        next_us = g_get_monotonic_time() + PROGRESS_PERIOD_US;
    }
    if (was_shown)
        fputs("\r\033[K", stderr);
}

static void print_warnings(GHashTable *set) {
    g_autoptr(GPtrArray) warnings = g_ptr_array_new();
    EACH_KEY (char, warning, set)
        g_ptr_array_add(warnings, warning);
    text_sort_natural(warnings);
    g_autoptr(Pool) pool = pool_new();
    for (unsigned i = 0; i < MIN(warnings->len, MAX_WARNINGS); i++) {
        const char *warning = warnings->pdata[i], *end = strrchr(warning, '\n');
        const char *reason = phrase_of_recorded(pool, end + 1);
        log_warning("%.*s: %s", (int)(end - warning), warning, phrase_shown(pool, reason));
    }
    if (warnings->len > MAX_WARNINGS)
        log_warning(_("and %u more, which the report lists"), warnings->len - MAX_WARNINGS);
}

static void read_all(const GPtrArray *workers, EventSink sink, GHashTable *warnings, GHashTable *shared) {
    g_autoptr(GHashTable) claims = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_hash_table_unref);
    WorkersReader reader = {.sink = sink, .warnings = warnings, .claims = claims, .shared = shared};
    g_mutex_init(&reader.lock);
    g_cond_init(&reader.finished);
    g_autoptr(GArray) tasks = plan_tasks(&reader, workers);

    GThreadPool *pool = g_thread_pool_new(run_task, NULL, (int)g_get_num_processors(), TRUE, NULL);
    EACH_IN_ARRAY (WorkerPart, task, tasks)
        g_thread_pool_push(pool, task, NULL);
    if (isatty(STDERR_FILENO))
        show_progress_until_finished(&reader);
    g_thread_pool_free(pool, FALSE, TRUE);

    g_cond_clear(&reader.finished);
    g_mutex_clear(&reader.lock);
}

static bool split_shared(Input *input, GHashTable *shared) {
    GPtrArray *workers = input->workers;
    bool has_split = false;
    for (unsigned i = workers->len; i-- > 0;) {
        if (g_hash_table_contains(shared, workers->pdata[i]) &&
            shared_logs_split(workers->pdata[i], &input->rules.options, workers)) {
            g_ptr_array_remove_index(workers, i);
            has_split = true;
        }
    }
    return has_split;
}

unsigned workers_read(Input *input, EventSink sink, void (*forget)(void *user)) {
    g_autoptr(GHashTable) warnings = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) shared = g_hash_table_new(NULL, NULL);
    read_all(input->workers, sink, warnings, shared);
    if (split_shared(input, shared)) {
        workers_make_names_unique(input->workers);
        EACH (Worker, worker, input->workers)
            worker_collect(worker, &input->rules.options);
        forget(sink.user);
        g_hash_table_remove_all(warnings);
        read_all(input->workers, sink, warnings, shared);
    }
    print_warnings(warnings);
    return g_hash_table_size(warnings);
}
