#include "fdctl/offline/log_parsers.h"

#include "agent/parse/fold.h"
#include "common/error.h"

// Unpacking is about six times as fast as the slowest parsing, so more parsers would only wait.
enum { MOST_PARSERS = 8, WAITING_BYTES_PER_PARSER = 16 << 20 };

typedef struct {
    WriterCaps *caps;
    unsigned parser;
} ProcessLogs;

struct LogParsers {
    CollectedOptions options;
    GThreadPool *parsers[MOST_PARSERS]; // of one thread each; NULL until needed
    unsigned assigned;
    GHashTable *processes; // key -> ProcessLogs
};

struct LogFeed {
    FolderFile file; // only its size
    LogOrigin *origin;
    GAsyncQueue *pieces; // GBytes; an empty one is the last
    char *problem;
    LogRecording **recording;
};

// Of all archives that are being read.
static struct {
    GMutex lock;
    GCond fell;
    size_t bytes;
} waiting;

static unsigned parser_count(void) {
    static gsize count;
    if (g_once_init_enter(&count))
        g_once_init_leave(&count, MIN(g_get_num_processors(), MOST_PARSERS));
    return (unsigned)count;
}

static unsigned next_parser(LogParsers *parsers) {
    return parsers->assigned++ % parser_count();
}

static bool read_feed(const FolderFile *file, void (*take)(Span bytes, void *user), void *user, GError **error) {
    const LogFeed *feed = (const LogFeed *)file;
    for (;;) {
        g_autoptr(GBytes) piece = g_async_queue_pop(feed->pieces);
        Span bytes = {g_bytes_get_data(piece, NULL), g_bytes_get_size(piece)};
        if (!bytes.len)
            return !feed->problem || error_set(error, "%s", feed->problem);
        take(bytes, user);
        g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&waiting.lock);
        waiting.bytes -= bytes.len;
        g_cond_broadcast(&waiting.fell);
    }
}

static void parse(void *data, void *options) {
    LogFeed *feed = data;
    *feed->recording = log_recording_new(&feed->file, feed->origin, options);
    log_origin_free(feed->origin);
    g_async_queue_unref(feed->pieces);
    g_free(feed->problem);
    g_free(feed);
}

static const ProcessLogs *logs_of(LogParsers *parsers, const char *process) {
    ProcessLogs *logs = g_hash_table_lookup(parsers->processes, process);
    if (logs)
        return logs;
    logs = g_new(ProcessLogs, 1);
    *logs = (ProcessLogs){writer_caps_new(), next_parser(parsers)};
    g_hash_table_insert(parsers->processes, g_strdup(process), logs);
    return logs;
}

LogFeed *log_feed_begin(LogParsers *parsers, const InputFile *file, LogRecording **recording) {
    LogFeed *feed = g_new(LogFeed, 1);
    *feed = (LogFeed){.file.size = file->file.size,
                      .origin = layout_origin(&file->file, file->type, parsers->options.job),
                      .pieces = g_async_queue_new(),
                      .recording = recording};
    const ProcessLogs *logs = input_file_is_process_log(file) ? logs_of(parsers, feed->origin->process) : NULL;
    feed->origin->caps = logs ? logs->caps : NULL;
    GThreadPool **parser = &parsers->parsers[logs ? logs->parser : next_parser(parsers)];
    *parser = *parser ?: g_thread_pool_new(parse, &parsers->options, 1, TRUE, NULL);
    g_thread_pool_push(*parser, feed, NULL);
    return feed;
}

void log_feed_add(LogFeed *feed, Span bytes) {
    g_mutex_lock(&waiting.lock);
    while (waiting.bytes >= (size_t)parser_count() * WAITING_BYTES_PER_PARSER)
        g_cond_wait(&waiting.fell, &waiting.lock);
    waiting.bytes += bytes.len;
    g_mutex_unlock(&waiting.lock);
    g_async_queue_push(feed->pieces, g_bytes_new(bytes.at, bytes.len));
}

void log_feed_end(LogFeed *feed, const char *problem) {
    feed->problem = g_strdup(problem);
    g_autoptr(GAsyncQueue) pieces = g_async_queue_ref(feed->pieces);
    g_async_queue_push(pieces, g_bytes_new(NULL, 0));
}

void log_parsers_wait(LogParsers *parsers) {
    for (unsigned i = 0; i < MOST_PARSERS; i++)
        if (parsers->parsers[i])
            g_thread_pool_free(g_steal_pointer(&parsers->parsers[i]), FALSE, TRUE);
}

static void process_logs_free(void *logs) {
    writer_caps_free(((ProcessLogs *)logs)->caps);
    g_free(logs);
}

LogParsers *log_parsers_new(const CollectedOptions *options) {
    LogParsers *parsers = g_new0(LogParsers, 1);
    parsers->options = *options;
    parsers->options.read = read_feed;
    parsers->processes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, process_logs_free);
    return parsers;
}

void log_parsers_free(LogParsers *parsers) {
    log_parsers_wait(parsers);
    g_hash_table_unref(parsers->processes);
    g_free(parsers);
}
