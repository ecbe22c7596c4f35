#include "agent/uplink/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "agent/uplink/gap.h"
#include "agent/uplink/spool_mark.h"
#include "common/each.h"
#include "common/error.h"
#include "common/handle.h"
#include "common/limits.h"
#include "common/log.h"

enum {
    COMMIT_DELAY_MS = 30,
    // Under steady writing commits are this far apart, so that more repeats fold into one event.
    COMMIT_INTERVAL_MS = 200,
    // Bookmarks alone can wait: reading quiet lines twice does no harm.
    BOOKMARK_INTERVAL_MS = 5000,
    COMMIT_AT_EVENTS = 2000,
    CONGESTED_BYTES = LIMIT_BATCH_BYTES,
    KEPT_BYTES = 6 * 1024 * 1024,
    RESERVED_BYTES = 16 * 1024 * 1024,
    OVERFLOW_BYTES = 16 * 1024 * 1024,
};

struct Spool {
    SpoolHooks hooks;
    char *path;
    int lock_fd, mark_fd;
    Queue *disk;     // NULL from finding damage until a new file could be made
    Queue *overflow; // in memory; holds only events newer than those on disk
    GPtrArray *pending;
    GHashTable *bookmarks; // key -> GVariant text
    GHashTable *changed;   // the same, with NULL for a deletion
    uv_timer_t *timer;
    uint64_t flushed_at_ms, stored_at_ms;
    bool reserved;
    bool disk_failing;
    bool draining;
    SpoolLoss loss;
};

static GHashTable *text_table_new(void) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

static void report_damage(Spool *spool, bool has_bookmarks) {
    spool->loss = (SpoolLoss){g_get_real_time(), has_bookmarks};
    gap_report(spool_sink(spool), &(LogOrigin)LOG_ORIGIN_INIT, SPOOL_DAMAGE_REASON);
}

static bool set_aside(Spool *spool, const GError *damage, GError **error) {
    g_clear_pointer(&spool->disk, queue_close);
    spool->reserved = false;
    EACH_KEY (const char, key, spool->bookmarks)
        g_hash_table_replace(spool->changed, g_strdup(key), g_strdup(g_hash_table_lookup(spool->bookmarks, key)));
    report_damage(spool, g_hash_table_size(spool->bookmarks) > 0);
    return database_set_aside(spool->path, damage->message, error);
}

SpoolLoss spool_take_loss(Spool *spool) {
    SpoolLoss loss = spool->loss;
    spool->loss = (SpoolLoss){0};
    return loss;
}

bool spool_is_failing(const Spool *spool) {
    return spool->disk_failing;
}

void spool_failed(Spool *spool, const GError *error) {
    g_autoptr(GError) failure = NULL;
    if (database_error_is_damage(error) && set_aside(spool, error, &failure))
        return;
    if (!spool->disk_failing)
        log_error("%s; events wait in memory until the spool can be written, so free some space there",
                  (failure ? failure : error)->message);
    spool->disk_failing = true;
}

static bool open_disk(Spool *spool, GError **error) {
    if (!spool->disk)
        spool->disk = queue_open(spool->path, LIMIT_SPOOL_BYTES, error);
    if (!spool->disk)
        return false;
    queue_keep_sent(spool->disk, KEPT_BYTES);
    spool->reserved = spool->reserved || queue_reserve(spool->disk, RESERVED_BYTES);
    return true;
}

static bool store_on_disk(Spool *spool) {
    g_autoptr(GError) error = NULL;
    if (open_disk(spool, &error) && spool->disk_failing)
        queue_note_bypass(spool->disk);
    if (error || !queue_store(spool->disk, spool->pending, spool->changed, &error)) {
        spool_failed(spool, error);
        return false;
    }
    spool_mark_write(spool->mark_fd, spool->disk);
    if (spool->disk_failing)
        log_info("the spool can be written again");
    spool->disk_failing = false;
    g_hash_table_remove_all(spool->changed);
    return true;
}

static void store(Spool *spool) {
    g_autoptr(GError) error = NULL;
    bool stored = queue_is_empty(spool->overflow) && store_on_disk(spool);
    if (!stored && !queue_store(spool->overflow, spool->pending, NULL, &error))
        log_error("%u events are lost: %s", spool->pending->len, error->message);
    g_ptr_array_set_size(spool->pending, 0);
}

static void commit(uv_timer_t *timer) {
    Spool *spool = timer->data;
    spool->hooks.flush(spool->hooks.user);
    spool->flushed_at_ms = uv_now(timer->loop);
    if (spool->pending->len > 0 || spool->flushed_at_ms >= spool->stored_at_ms + BOOKMARK_INTERVAL_MS) {
        spool->stored_at_ms = spool->flushed_at_ms;
        store(spool);
    }
    uv_timer_stop(timer);
    if (g_hash_table_size(spool->changed) > 0)
        timer_hasten(timer, commit, BOOKMARK_INTERVAL_MS);
    spool->hooks.committed(spool->hooks.user);
}

void spool_request_commit(Spool *spool) {
    int64_t due_in_ms = (int64_t)(spool->flushed_at_ms + COMMIT_INTERVAL_MS - uv_now(spool->timer->loop));
    timer_hasten(spool->timer, commit, spool->pending->len >= COMMIT_AT_EVENTS ? 0 : MAX(due_in_ms, COMMIT_DELAY_MS));
}

static void add_event(const Fd__Event *event, void *user) {
    Spool *spool = user;
    event_emit(queue_items_sink(spool->pending), event);
    spool_request_commit(spool);
}

EventSink spool_sink(Spool *spool) {
    return (EventSink){add_event, spool};
}

void spool_set_bookmark(Spool *spool, const char *key, GVariant *value) {
    g_autoptr(GVariant) owned = value ? g_variant_ref_sink(value) : NULL;
    g_autofree char *text = owned ? g_variant_print(owned, FALSE) : NULL;
    if (g_strcmp0(text, g_hash_table_lookup(spool->bookmarks, key)) == 0)
        return;
    g_hash_table_replace(spool->changed, g_strdup(key), g_strdup(text));
    if (text)
        g_hash_table_replace(spool->bookmarks, g_strdup(key), g_steal_pointer(&text));
    else
        g_hash_table_remove(spool->bookmarks, key);
    spool_request_commit(spool);
}

GVariant *spool_bookmark(const Spool *spool, const char *key, const char *type) {
    const char *text = g_hash_table_lookup(spool->bookmarks, key);
    return text ? g_variant_parse(G_VARIANT_TYPE(type), text, NULL, NULL, NULL) : NULL;
}

GStrv spool_bookmark_keys(const Spool *spool, const char *prefix) {
    g_autoptr(GStrvBuilder) matching = g_strv_builder_new();
    EACH_KEY (const char, key, spool->bookmarks)
        if (g_str_has_prefix(key, prefix))
            g_strv_builder_add(matching, key);
    return g_strv_builder_end(matching);
}

Queue *spool_outgoing(Spool *spool) {
    bool from_disk = spool->disk && (!queue_is_empty(spool->disk) || queue_is_empty(spool->overflow));
    return from_disk ? spool->disk : spool->overflow;
}

bool spool_is_in_memory(const Spool *spool, const Queue *queue) {
    return queue == spool->overflow;
}

void spool_send_again(Spool *spool, Queue *queue, AggregatorLoss loss, void (*restate)(void *user), void *user) {
    log_warning("the aggregator has lost events that it had acknowledged; sending again those that are kept");
    queue_rewind(queue, loss.held);
    // First, so that the aggregator knows the jobs that the gaps concern.
    restate(user);
    g_autoptr(GError) error = NULL;
    if (!spool->disk_failing && !queue_report_loss(queue, loss, spool_sink(spool), &error))
        spool_failed(spool, error);
    if (spool->disk_failing || queue == spool->overflow) {
        Fd__Event event = gap_event(&(LogOrigin)LOG_ORIGIN_INIT, NOT_KEPT_GAP);
        event_emit(spool_sink(spool), &event);
    }
    spool->hooks.flush(spool->hooks.user);
    store(spool);
}

bool spool_can_repeat(Spool *spool, const char *process) {
    return spool->disk && !spool->disk_failing && queue_can_repeat(spool->disk, process);
}

bool spool_note_rollback(Spool *spool, GError **error) {
    log_error("%s has gone back to an earlier state, or was made anew", spool->path);
    report_damage(spool, false);
    return queue_renew_id(spool->disk, error);
}

void spool_set_draining(Spool *spool, bool draining) {
    spool->draining = draining;
}

bool spool_is_congested(Spool *spool) {
    Queue *queue = spool_outgoing(spool);
    return spool->draining && !queue_is_empty(queue) && queue_bytes(queue) > CONGESTED_BYTES;
}

static bool lock_folder(Spool *spool, const char *folder, GError **error) {
    if (g_mkdir_with_parents(folder, 0700) != 0 || (spool->lock_fd = open(folder, O_DIRECTORY | O_CLOEXEC)) < 0)
        return error_set(error, "cannot use the state folder %s: %s; name another with --state-dir", folder,
                         g_strerror(errno));
    if (flock(spool->lock_fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
        return error_set(error, "another fd-agent uses %s; stop it, or name another folder with --state-dir", folder);
    spool->mark_fd = spool_mark_open(folder);
    return true;
}

static bool load(Spool *spool, GError **error) {
    g_autoptr(GError) failure = NULL;
    if (open_disk(spool, &failure) && queue_load_bookmarks(spool->disk, spool->bookmarks, &failure)) {
        if (queue_was_replaced(spool->disk))
            report_damage(spool, false);
        else if (spool_mark_shows_loss(spool->mark_fd, spool->disk))
            return spool_note_rollback(spool, error);
        return true;
    }
    if (database_error_is_damage(failure))
        return set_aside(spool, failure, error) && open_disk(spool, error);
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

static void spool_free(Spool *spool) {
    handle_close(spool->timer);
    queue_close(spool->disk);
    queue_close(spool->overflow);
    g_ptr_array_unref(spool->pending);
    g_hash_table_unref(spool->bookmarks);
    g_hash_table_unref(spool->changed);
    if (spool->lock_fd >= 0)
        close(spool->lock_fd);
    if (spool->mark_fd >= 0)
        close(spool->mark_fd);
    g_free(spool->path);
    g_free(spool);
}

Spool *spool_open(uv_loop_t *loop, const char *folder, const SpoolHooks *hooks, GError **error) {
    Spool *spool = g_new(Spool, 1);
    *spool = (Spool){
        .hooks = *hooks,
        .path = g_build_filename(folder, "spool.db", NULL),
        .lock_fd = -1,
        .mark_fd = -1,
        .overflow = queue_open(QUEUE_IN_MEMORY, OVERFLOW_BYTES, error),
        .pending = queue_items_new(),
        .bookmarks = text_table_new(),
        .changed = text_table_new(),
        .timer = timer_new(loop, spool),
    };
    if (spool->overflow && lock_folder(spool, folder, error) && load(spool, error))
        return spool;
    spool_free(spool);
    return NULL;
}

void spool_close(Spool *spool) {
    store(spool);
    spool_free(spool);
}
