#include "fdctl/offline/reading.h"

#include <stdio.h>
#include <unistd.h>

#include "agent/parse/plog/header.h"
#include "common/each.h"
#include "common/log.h"
#include "common/phrase.h"
#include "common/secret/records.h"
#include "common/source.h"
#include "common/text.h"
#include "fdctl/offline/server_survey.h"

enum { PROGRESS_DELAY_US = G_USEC_PER_SEC, PROGRESS_PERIOD_US = G_USEC_PER_SEC / 5, MAX_WARNINGS = 100 };
enum { MOST_HELD = 256, MOST_READINGS = 4 };

typedef struct {
    EventSink sink;
    GMutex lock; // guards the sink and all below
    GCond finished;
    size_t parts, parts_done;
    uint64_t bytes, bytes_done;
    GHashTable *warnings; // a set of "PATH\nREASON", since a gap is sent again when its count rises
    ServerSurvey *survey;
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
    server_survey_note(task->reader->survey, task->worker, &event);
    event_emit(task->reader->sink, &event);
}

static void emit_held_events(WorkerPart *task) {
    g_autoptr(GPtrArray) held = g_steal_pointer(&task->held);
    EACH (const Fd__Event, event, held)
        emit_event(task, event);
}

static bool is_mixed_up(const Worker *worker, const Fd__Event *event) {
    PlogHeader header;
    return g_hash_table_size(worker->mixed_consoles) && g_hash_table_contains(worker->mixed_consoles, event->file) &&
           (*event->process || plog_header_find(span_of(event->text), &header));
}

// Copying an event costs less than sleeping on the lock.
static void deliver(const Fd__Event *event, void *user) {
    WorkerPart *task = user;
    if (is_mixed_up(task->worker, event))
        return;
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
        WorkerPart task = {.reader = reader, .worker = worker};
        collected_read_lack(worker->collected, (EventSink){deliver, &task});
        EACH_KEY (const char, file, worker->mixed_consoles) {
            LogOrigin origin = LOG_ORIGIN_INIT;
            origin.source = SOURCE_CONSOLE;
            origin.file = file;
            log_origin_emit_gap(&origin,
                                N_("mixes CANN's lines of several servers; give each server's logs by themselves"),
                                (EventSink){deliver, &task});
        }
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

typedef struct {
    const char *first; // "PATH\nREASON"
    unsigned count;
} WarningGroup;

static void print_warning(const WarningGroup *group) {
    g_autoptr(Pool) pool = pool_new();
    const char *end = strrchr(group->first, '\n'), *reason = phrase_shown(pool, phrase_of_recorded(pool, end + 1));
    g_autofree char *path = g_strndup(group->first, (size_t)(end - group->first));
    if (group->count > 1)
        log_warning(_("%s and %u more: %s"), path, group->count - 1, reason);
    else
        log_warning("%s: %s", path, reason);
}

static void print_warnings(GHashTable *set, bool is_brief) {
    g_autoptr(GPtrArray) warnings = g_ptr_array_new();
    EACH_KEY (char, warning, set)
        g_ptr_array_add(warnings, warning);
    text_sort_natural(warnings);
    WarningGroup groups[MAX_WARNINGS];
    unsigned count = 0, left = 0;
    EACH (const char, warning, warnings) {
        unsigned i = is_brief ? 0 : count;
        while (i < count && !g_str_equal(strrchr(groups[i].first, '\n'), strrchr(warning, '\n')))
            i++;
        if (i < count)
            groups[i].count++;
        else if (count < MAX_WARNINGS)
            groups[count++] = (WarningGroup){warning, 1};
        else
            left++;
    }
    for (unsigned i = 0; i < count; i++)
        print_warning(&groups[i]);
    if (left)
        log_warning(_("and %u more, which the report lists"), left);
}

static void read_all(const GPtrArray *workers, EventSink sink, GHashTable *warnings, ServerSurvey *survey) {
    WorkersReader reader = {.sink = sink, .warnings = warnings, .survey = survey};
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

static GHashTable *warnings_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

unsigned workers_read(Input *input, EventSink sink, void (*forget)(void *user), bool is_brief) {
    for (int reading = 1;; reading++) {
        g_autoptr(GHashTable) warnings = warnings_new();
        g_autoptr(ServerSurvey) survey = server_survey_new();
        read_all(input->workers, sink, warnings, survey);
        if (reading == MOST_READINGS || !server_survey_correct(survey, input)) {
            print_warnings(warnings, is_brief);
            return g_hash_table_size(warnings);
        }
        forget(sink.user);
    }
}

void workers_read_again(const GPtrArray *workers, EventSink sink) {
    g_autoptr(GHashTable) warnings = warnings_new();
    g_autoptr(ServerSurvey) survey = server_survey_new();
    read_all(workers, sink, warnings, survey);
}
