#include "agent/parse/plog/writers.h"

// Far more than a server has devices. A data loader that forks in every epoch can reach it.
enum { MOST_WRITERS = 4096 };

struct PlogWriters {
    EventSink output;
    GPtrArray *all;
    GHashTable *by_pid;
};

static void free_writer(void *data) {
    PlogWriter *writer = data;
    fold_free(writer->fold);
    g_free(writer);
}

PlogWriters *plog_writers_new(EventSink output) {
    PlogWriters *writers = g_new(PlogWriters, 1);
    *writers = (PlogWriters){output, g_ptr_array_new_with_free_func(free_writer), g_hash_table_new(NULL, NULL)};
    return writers;
}

void plog_writers_free(PlogWriters *writers) {
    g_hash_table_unref(writers->by_pid);
    g_ptr_array_unref(writers->all);
    g_free(writers);
}

PlogWriter *plog_writers_get(PlogWriters *writers, int pid) {
    PlogWriter *writer = g_hash_table_lookup(writers->by_pid, GINT_TO_POINTER(pid));
    if (writer)
        return writer;
    if (writers->all->len > MOST_WRITERS)
        return writers->all->pdata[MOST_WRITERS];
    writer = g_new(PlogWriter, 1);
    *writer = (PlogWriter){.pid = pid, .is_shared = writers->all->len == MOST_WRITERS};
    writer->fold = fold_new(writers->output);
    g_ptr_array_add(writers->all, writer);
    g_hash_table_insert(writers->by_pid, GINT_TO_POINTER(pid), writer);
    return writer;
}

const GPtrArray *plog_writers_all(const PlogWriters *writers) {
    return writers->all;
}

static void fold_by_pid(const Fd__Event *event, void *writers) {
    event_emit(fold_sink(plog_writers_get(writers, event->pid)->fold), event);
}

EventSink plog_writers_sink(PlogWriters *writers) {
    return (EventSink){fold_by_pid, writers};
}
