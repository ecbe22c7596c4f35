#include "agent/collect/logs/tails.h"

#include "agent/collect/storage/files.h"
#include "common/each.h"
#include "common/handle.h"

enum { CATCH_UP_PIECES = 16, POLLS_UNTIL_QUIET = 20 };

struct Tails {
    Spool *spool;
    Catalog *catalog;
    GHashTable *all;
    GHashTable *owned; // uid -> how many of them are that user's
    GHashTable *moved; // since the last flush
    GQueue woken;      // have had no turn since they changed
    GQueue behind;     // have more than one turn could read
    uv_idle_t *worker;
    unsigned polls;
};

struct Tail {
    Tails *tails;
    char *key;
    char *name;
    uid_t owner;
    LogReader *reader;
    uv_fs_event_t *watch;
    GQueue *waits_in; // or NULL
    GList link;
    unsigned woken_in_poll;
};

static void enqueue(GQueue *queue, Tail *tail) {
    tail->waits_in = queue;
    tail->link.data = tail;
    g_queue_push_tail_link(queue, &tail->link);
}

static void dequeue(Tail *tail) {
    if (tail->waits_in)
        g_queue_unlink(g_steal_pointer(&tail->waits_in), &tail->link);
}

static void take_turn(uv_idle_t *worker) {
    Tails *tails = worker->data;
    Tail *tail = g_queue_peek_head(&tails->woken);
    if (!tail && !spool_is_congested(tails->spool))
        tail = g_queue_peek_head(&tails->behind);
    if (!tail) {
        uv_idle_stop(worker);
        return;
    }
    dequeue(tail);
    if (log_reader_step(tail->reader, tails->catalog))
        enqueue(&tails->behind, tail);
    g_hash_table_add(tails->moved, tail);
    spool_request_commit(tails->spool);
}

void tails_resume(Tails *tails) {
    if (tails->woken.length + tails->behind.length > 0)
        uv_idle_start(tails->worker, take_turn);
}

static void wake(Tail *tail) {
    tail->woken_in_poll = tail->tails->polls;
    if (tail->waits_in)
        return;
    enqueue(&tail->tails->woken, tail);
    tails_resume(tail->tails);
}

static void on_change(uv_fs_event_t *watch, const char *name, int events G_GNUC_UNUSED, int status G_GNUC_UNUSED) {
    Tail *tail = watch->data;
    if (g_strcmp0(name, tail->name) == 0)
        wake(tail);
}

unsigned tails_count_owned(const Tails *tails, uid_t owner) {
    return GPOINTER_TO_UINT(g_hash_table_lookup(tails->owned, GUINT_TO_POINTER(owner)));
}

static void count_owned(Tails *tails, uid_t owner, int change) {
    unsigned count = tails_count_owned(tails, owner) + change;
    g_hash_table_insert(tails->owned, GUINT_TO_POINTER(owner), GUINT_TO_POINTER(count));
}

Tail *tail_new(Tails *tails, const char *key, const LogReaderSpec *spec) {
    g_autoptr(GVariant) position = spool_bookmark(tails->spool, key, LOG_POSITION_TYPE);
    Tail *tail = g_new(Tail, 1);
    *tail = (Tail){
        .tails = tails,
        .key = g_strdup(key),
        .name = g_strdup(spec->name),
        .owner = spec->owner,
        .reader = log_reader_new(spec, position),
        .watch = folder_watch_new(tails->worker->loop, spec->folder_fd, on_change, tail),
    };
    g_hash_table_add(tails->all, tail);
    count_owned(tails, tail->owner, 1);
    wake(tail);
    return tail;
}

void tail_free(Tail *tail) {
    dequeue(tail);
    g_hash_table_remove(tail->tails->all, tail);
    count_owned(tail->tails, tail->owner, -1);
    g_hash_table_remove(tail->tails->moved, tail);
    handle_close(tail->watch);
    log_reader_free(tail->reader);
    g_free(tail->key);
    g_free(tail->name);
    g_free(tail);
}

void tail_finish(Tail *tail) {
    log_reader_finish(tail->reader);
    spool_set_bookmark(tail->tails->spool, tail->key, NULL);
    tail_free(tail);
}

void tail_suspend(Tail *tail) {
    log_reader_finish(tail->reader);
    spool_set_bookmark(tail->tails->spool, tail->key, log_reader_last_position(tail->reader));
    tail_free(tail);
}

void tail_catch_up(Tail *tail) {
    for (int i = 0; i < CATCH_UP_PIECES && log_reader_step(tail->reader, tail->tails->catalog); i++)
        continue;
    wake(tail);
}

bool tail_is_drained(Tail *tail) {
    if (!tail->waits_in && log_reader_has_new_data(tail->reader))
        wake(tail);
    return !tail->waits_in;
}

LogReader *tail_reader(const Tail *tail) {
    return tail->reader;
}

static bool is_due(const Tail *tail) {
    unsigned polls = tail->tails->polls;
    return polls - tail->woken_in_poll < POLLS_UNTIL_QUIET || polls % POLLS_PER_WATCHED_LOOK == 0 ||
           !uv_is_active((uv_handle_t *)tail->watch);
}

void tails_poll(Tails *tails) {
    tails->polls++;
    EACH_KEY (const Tail, tail, tails->all)
        if (!tail->waits_in && is_due(tail))
            log_reader_queue_stat(tail->reader);
    storage_prefetch_stats();
    int64_t now_us = g_get_real_time();
    EACH_KEY (Tail, tail, tails->all) {
        if (is_due(tail))
            tail_is_drained(tail);
        log_reader_send_progress(tail->reader, now_us);
    }
    tails_resume(tails);
}

void tails_flush(Tails *tails) {
    EACH_KEY (const Tail, tail, tails->moved) {
        GVariant *position = log_reader_flush(tail->reader);
        if (position)
            spool_set_bookmark(tails->spool, tail->key, position);
    }
    g_hash_table_remove_all(tails->moved);
}

void tails_set_catalog(Tails *tails, Catalog *catalog) {
    EACH_KEY (const Tail, tail, tails->all)
        log_reader_restart_stream(tail->reader);
    catalog_unref(tails->catalog);
    tails->catalog = catalog_ref(catalog);
}

Tails *tails_new(uv_loop_t *loop, Spool *spool, Catalog *catalog) {
    Tails *tails = g_new(Tails, 1);
    *tails = (Tails){
        .spool = spool,
        .catalog = catalog_ref(catalog),
        .all = g_hash_table_new(NULL, NULL),
        .owned = g_hash_table_new(NULL, NULL),
        .moved = g_hash_table_new(NULL, NULL),
        .worker = idle_new(loop, tails),
    };
    return tails;
}

void tails_free(Tails *tails) {
    handle_close(tails->worker);
    g_hash_table_unref(tails->all);
    g_hash_table_unref(tails->owned);
    g_hash_table_unref(tails->moved);
    catalog_unref(tails->catalog);
    g_free(tails);
}
