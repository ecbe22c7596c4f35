#include "agent/uplink/queue.h"

#include "agent/uplink/gap.h"
#include "common/each.h"
#include "common/embed.h"
#include "common/facts.h"
#include "common/limits.h"
#include "common/log.h"
#include "common/secret/records.h"

enum {
    ROW_OVERHEAD_BYTES = 32,
    BATCH_BYTES = LIMIT_BATCH_BYTES / 2,
    EMPTY_FILE_BYTES = 64 * 1024,
    // Shares of the limit. What the last leaves is for the write-ahead log, and for what one transaction adds.
    GAP_PERCENT = 60,
    ORDINARY_PERCENT = 70,
    RECOVERY_PERCENT = 75,
    ESSENTIAL_PERCENT = 80,
};

#define PAGES_PER_SHRINK 2048
#define PRUNE_EVERY_US (60 * US_PER_S)
// What stands for a damaged event. It is none, so the aggregator states the loss.
#define NO_EVENT "\xff"
// The rows of the first format have no checksum.
#define WHOLE_EVENT "CASE WHEN coalesce(checksum = checksum(event), 1) THEN event END"

extern const EmbeddedFile embedded_agent_uplink_data[]; // the migrations

// An event that is packed and ready to be stored.
typedef struct {
    GBytes *event;
    char *job;
    SpoolPriority priority;
} QueueItem;

// How far the aggregator has got.
typedef struct {
    int64_t acknowledged; // nothing up to here is offered
    int64_t confirmed;    // what it has said that it holds; less where entries made room, or the id is new
} QueueCursor;

// What a transaction changes in memory, to be put back if it fails.
typedef struct {
    int64_t bytes;
    int64_t last_sequence;
    int64_t last_urgent; // the sequence of the latest event that is no measurement
    bool has_losses;
    QueueCursor saved_cursor;
    bool was_bypassed;
    int64_t bytes_since_pruning, prune_us; // the monotonic time of the next
} QueueUsage;

struct Queue {
    Database *database;
    char *id;
    int64_t limit_bytes;
    int64_t kept_limit_bytes; // 0 if it keeps no sent events
    QueueCursor cursor;
    int64_t last_offered; // or, until then, the last sequence of an earlier run
    int64_t slack_bytes;  // what the pages in use take beyond the events; up to as much again
    QueueUsage usage;
};

static bool load(Queue *queue, GError **error) {
    g_auto(Rows) rows =
        database_query(queue->database,
                       "SELECT id, (SELECT total(length(event) + ?) FROM events), (SELECT seq FROM sqlite_sequence),"
                       " (SELECT count(*) FROM losses), acknowledged, confirmed FROM identity",
                       SQL_VALUES(SQL_INT(ROW_OVERHEAD_BYTES)));
    if (rows_next(&rows)) {
        queue->id = g_strdup(rows_text(&rows, 0));
        queue->cursor = (QueueCursor){rows_int(&rows, 4), rows_int(&rows, 5)};
        queue->last_offered = rows_int(&rows, 2);
        queue->usage = (QueueUsage){rows_int(&rows, 1), queue->last_offered, queue->last_offered,
                                    rows_int(&rows, 3) > 0, .saved_cursor = queue->cursor};
    }
    if (!rows_ok(&rows, error))
        return false;
    if (!queue->id)
        g_set_error(error, DATABASE_ERROR, SQLITE_CORRUPT, "the spool has lost its id");
    return queue->id;
}

Queue *queue_open(const char *path, int64_t limit_bytes, GError **error) {
    g_autoptr(Queue) queue = g_new0(Queue, 1);
    queue->limit_bytes = limit_bytes;
    g_autofree const char **migrations = embedded_contents(embedded_agent_uplink_data);
    queue->database = database_open(path, migrations, error);
    return queue->database && load(queue, error) ? g_steal_pointer(&queue) : NULL;
}

void queue_close(Queue *queue) {
    if (!queue)
        return;
    database_close(queue->database);
    g_free(queue->id);
    g_free(queue);
}

bool queue_reserve(Queue *queue, int bytes) {
    return database_reserve(queue->database, bytes);
}

const char *queue_id(const Queue *queue) {
    return queue->id;
}

int64_t queue_last_sequence(const Queue *queue) {
    return queue->usage.last_sequence;
}

bool queue_is_empty(const Queue *queue) {
    return queue->cursor.acknowledged >= queue->usage.last_sequence;
}

bool queue_is_urgent(const Queue *queue) {
    return queue->cursor.acknowledged < queue->usage.last_urgent ||
           (!queue_is_empty(queue) && queue->usage.bytes > BATCH_BYTES);
}

int64_t queue_bytes(const Queue *queue) {
    return queue->usage.bytes;
}

bool queue_was_replaced(const Queue *queue) {
    return database_was_replaced(queue->database);
}

static void item_free(void *data) {
    QueueItem *item = data;
    g_bytes_unref(item->event);
    g_free(item->job);
    g_free(item);
}

GPtrArray *queue_items_new(void) {
    return g_ptr_array_new_with_free_func(item_free);
}

static void add_item(const Fd__Event *event, void *items) {
    g_autoptr(Fd__Event) masked = secret_mask_event(event);
    if (masked)
        event = masked;
    QueueItem item = {event_pack(event), g_strdup(event->job), fact_policy(event)->priority};
    g_ptr_array_add(items, g_memdup2(&item, sizeof item));
}

EventSink queue_items_sink(GPtrArray *items) {
    return (EventSink){add_item, items};
}

static bool has_room(const Queue *queue, int64_t bytes, int percent) {
    return queue->usage.bytes + queue->slack_bytes + bytes <= queue->limit_bytes * percent / 100;
}

static bool insert(Queue *queue, GBytes *event, SpoolPriority priority, GError **error) {
    size_t size = g_bytes_get_size(event);
    if (!database_run(queue->database, "INSERT INTO events (worth, event, checksum) VALUES (?1, ?2, checksum(?2))",
                      SQL_VALUES(SQL_INT(priority), SQL_BLOB(g_bytes_get_data(event, NULL), size)), error))
        return false;
    queue->usage.bytes += size + ROW_OVERHEAD_BYTES;
    queue->usage.last_sequence = database_last_id(queue->database);
    if (priority != PRIORITY_METRICS)
        queue->usage.last_urgent = queue->usage.last_sequence;
    return true;
}

static bool count_loss(Queue *queue, const char *job, GError **error) {
    if (!queue->usage.has_losses)
        log_warning("the spool is full and drops events, metrics first; check that the aggregator can be reached");
    queue->usage.has_losses = true;
    return database_run(queue->database,
                        "INSERT INTO losses VALUES (?, 1) ON CONFLICT (job) DO UPDATE SET count = count + 1",
                        SQL_VALUES(SQL_TEXT(job)), error);
}

static bool drop_metrics(Queue *queue, int64_t needed_bytes, GError **error) {
    while (!has_room(queue, needed_bytes, ORDINARY_PERCENT)) {
        g_auto(Rows) oldest = database_query(
            queue->database, "SELECT sequence, length(event) FROM events WHERE worth = 0 ORDER BY sequence LIMIT 1",
            NULL);
        if (!rows_next(&oldest))
            return rows_ok(&oldest, error);
        queue->usage.bytes -= rows_int(&oldest, 1) + ROW_OVERHEAD_BYTES;
        if (!database_run(queue->database, "DELETE FROM events WHERE sequence = ?",
                          SQL_VALUES(SQL_INT(rows_int(&oldest, 0))), error) ||
            !count_loss(queue, "", error))
            return false;
    }
    return true;
}

static bool store_item(Queue *queue, const QueueItem *item, GError **error) {
    int64_t bytes = g_bytes_get_size(item->event) + ROW_OVERHEAD_BYTES;
    if (!drop_metrics(queue, bytes, error))
        return false;
    int percent = item->priority == PRIORITY_ESSENTIAL  ? ESSENTIAL_PERCENT
                  : item->priority == PRIORITY_RECOVERY ? RECOVERY_PERCENT
                                                        : ORDINARY_PERCENT;
    if (bytes > BATCH_BYTES || !has_room(queue, bytes, percent))
        return count_loss(queue, item->job, error);
    return insert(queue, item->event, item->priority, error);
}

static bool report_losses(Queue *queue, GError **error) {
    if (!queue->usage.has_losses || !has_room(queue, 0, GAP_PERCENT))
        return true;
    g_auto(Rows) rows = database_query(queue->database, "SELECT job, count FROM losses", NULL);
    while (rows_next(&rows)) {
        LogOrigin origin = {.job = rows_text(&rows, 0), .pid = -1, .device = -1};
        Fd__Event event = gap_event(&origin, EVENT_GAP("the agent's spool was full", .lost = rows_int(&rows, 1)));
        g_autoptr(GBytes) packed = event_pack(&event);
        if (!insert(queue, packed, PRIORITY_ESSENTIAL, error))
            return false;
    }
    queue->usage.has_losses = false;
    return rows_ok(&rows, error) && database_run(queue->database, "DELETE FROM losses", NULL, error);
}

static bool store_bookmark(Queue *queue, const char *key, const char *value, GError **error) {
    if (!value)
        return database_run(queue->database, "DELETE FROM bookmarks WHERE key = ?", SQL_VALUES(SQL_TEXT(key)), error);
    return database_run(queue->database, "REPLACE INTO bookmarks VALUES (?, ?)",
                        SQL_VALUES(SQL_TEXT(key), SQL_TEXT(value)), error);
}

static bool store_bookmarks(Queue *queue, GHashTable *bookmarks, GError **error) {
    EACH_KEY (const char, key, bookmarks)
        if (!store_bookmark(queue, key, g_hash_table_lookup(bookmarks, key), error))
            return false;
    return true;
}

static bool delete_acknowledged(Queue *queue, GError **error) {
    const SqlValue *values = SQL_VALUES(SQL_INT(queue->cursor.acknowledged));
    g_auto(Rows) rows = database_query(
        queue->database, "SELECT sequence, length(event), " WHOLE_EVENT " FROM events WHERE sequence <= ?", values);
    while (rows_next(&rows)) {
        queue->usage.bytes -= rows_int(&rows, 1) + ROW_OVERHEAD_BYTES;
        if (!queue->kept_limit_bytes)
            continue;
        size_t size = 0;
        const void *packed = rows_blob(&rows, 2, &size);
        g_autoptr(Fd__Event) event = event_unpack(packed, size);
        queue->usage.bytes_since_pruning += size + ROW_OVERHEAD_BYTES;
        if (!sent_keep(queue->database, rows_int(&rows, 0), event, g_get_real_time(), error))
            return false;
    }
    return rows_ok(&rows, error) &&
           database_run(queue->database, "DELETE FROM events WHERE sequence <= ?", values, error);
}

// Only while the aggregator takes new events: one that is away may come back without the old ones.
static bool prune_sent(Queue *queue, GError **error) {
    QueueUsage *usage = &queue->usage;
    int64_t now_us = g_get_monotonic_time();
    if (!usage->bytes_since_pruning ||
        (usage->bytes_since_pruning < queue->kept_limit_bytes / 8 && now_us < usage->prune_us))
        return true;
    usage->bytes_since_pruning = 0;
    usage->prune_us = now_us + PRUNE_EVERY_US;
    return sent_prune(queue->database, queue->kept_limit_bytes, g_get_real_time(), error);
}

static bool save_cursor(Queue *queue, GError **error) {
    QueueCursor now = queue->cursor, saved = queue->usage.saved_cursor;
    if (now.acknowledged == saved.acknowledged && now.confirmed == saved.confirmed)
        return true;
    queue->usage.saved_cursor = now;
    int64_t is_sending_again = 0;
    const SqlValue *values = SQL_VALUES(SQL_INT(now.acknowledged), SQL_INT(now.confirmed));
    return delete_acknowledged(queue, error) &&
           database_run(queue->database, "UPDATE identity SET acknowledged = ?, confirmed = ?", values, error) &&
           database_int(queue->database, "SELECT max(sequence) > ? FROM sent", SQL_VALUES(SQL_INT(now.acknowledged)),
                        &is_sending_again, error) &&
           (is_sending_again || prune_sent(queue, error));
}

static bool save_bypass(Queue *queue, GError **error) {
    bool was_bypassed = queue->usage.was_bypassed;
    queue->usage.was_bypassed = false;
    return !was_bypassed || sent_note_bypass(queue->database, queue->usage.last_sequence + 1, g_get_real_time(), error);
}

static bool measure_slack(Queue *queue, GError **error) {
    int64_t used_bytes = 0;
    if (!database_used_bytes(queue->database, &used_bytes, error))
        return false;
    queue->slack_bytes = MAX(used_bytes - EMPTY_FILE_BYTES - queue->usage.bytes, 0);
    return true;
}

static bool write_changes(Queue *queue, const GPtrArray *items, GHashTable *bookmarks, GError **error) {
    if (!save_cursor(queue, error) || !save_bypass(queue, error) || !measure_slack(queue, error))
        return false;
    EACH (QueueItem, item, items) {
        if (!store_item(queue, item, error))
            return false;
    }
    return report_losses(queue, error) && (!bookmarks || store_bookmarks(queue, bookmarks, error));
}

bool queue_store(Queue *queue, const GPtrArray *items, GHashTable *bookmarks, GError **error) {
    QueueUsage before = queue->usage;
    if (database_begin(queue->database, error) && write_changes(queue, items, bookmarks, error) &&
        database_commit(queue->database, error))
        return true;
    database_rollback(queue->database);
    queue->usage = before;
    return false;
}

bool queue_load_bookmarks(Queue *queue, GHashTable *bookmarks, GError **error) {
    g_auto(Rows) rows = database_query(queue->database, "SELECT key, value FROM bookmarks", NULL);
    while (rows_next(&rows))
        g_hash_table_replace(bookmarks, g_strdup(rows_text(&rows, 0)), g_strdup(rows_text(&rows, 1)));
    return rows_ok(&rows, error);
}

static void entry_clear(void *entry) {
    g_bytes_unref(((QueueEntry *)entry)->event);
}

GArray *queue_peek(Queue *queue, GError **error) {
    g_autoptr(GArray) entries = g_array_new(FALSE, FALSE, sizeof(QueueEntry));
    g_array_set_clear_func(entries, entry_clear);
    g_auto(Rows) rows =
        database_query(queue->database,
                       "SELECT sequence, " WHOLE_EVENT " FROM sent WHERE sequence > ?1 UNION ALL "
                       "SELECT sequence, " WHOLE_EVENT " FROM events WHERE sequence > ?1 ORDER BY sequence",
                       SQL_VALUES(SQL_INT(queue->cursor.acknowledged)));
    for (size_t total = 0, size = 0; rows_next(&rows);) {
        const void *event = rows_blob(&rows, 1, &size);
        total += size + ROW_OVERHEAD_BYTES;
        if (total > BATCH_BYTES)
            break;
        GBytes *bytes = size ? g_bytes_new(event, size) : g_bytes_new_static(NO_EVENT, 1);
        g_array_append_vals(entries, &(QueueEntry){rows_int(&rows, 0), bytes}, 1);
        queue->last_offered = MAX(queue->last_offered, rows_int(&rows, 0));
    }
    if (!rows_ok(&rows, error))
        return NULL;
    if (entries->len == 0) // the newest entries were metrics that had to make room, or are not kept
        queue->cursor.acknowledged = MAX(queue->cursor.acknowledged, queue->usage.last_sequence);
    return g_steal_pointer(&entries);
}

// In steps, because one large transaction would grow the write-ahead log by as much as it frees.
static void shrink_file(Queue *queue) {
    int64_t free_pages = 0;
    database_int(queue->database, "PRAGMA freelist_count", NULL, &free_pages, NULL);
    for (; free_pages > 0; free_pages -= PAGES_PER_SHRINK)
        database_exec(queue->database, "PRAGMA incremental_vacuum(" G_STRINGIFY(PAGES_PER_SHRINK) ")", NULL);
}

void queue_acknowledge(Queue *queue, uint64_t sequence) {
    queue->cursor = (QueueCursor){MAX(queue->cursor.acknowledged, (int64_t)sequence), (int64_t)sequence};
    if (queue_store(queue, NULL, NULL, NULL) && queue_is_empty(queue))
        shrink_file(queue);
}

uint64_t queue_confirmed(const Queue *queue) {
    return (uint64_t)queue->cursor.confirmed;
}

bool queue_never_offered(const Queue *queue, uint64_t sequence) {
    return sequence > (uint64_t)queue->last_offered;
}

bool queue_renew_id(Queue *queue, GError **error) {
    g_auto(Rows) rows = database_query(
        queue->database, "UPDATE identity SET id = lower(hex(randomblob(16))), confirmed = 0 RETURNING id", NULL);
    g_autofree char *id = rows_next(&rows) ? g_strdup(rows_text(&rows, 0)) : NULL;
    // Only the next step commits.
    if (rows_next(&rows) || !rows_ok(&rows, error))
        return false;
    g_free(queue->id);
    queue->id = g_steal_pointer(&id);
    queue->cursor.confirmed = queue->usage.saved_cursor.confirmed = 0;
    return true;
}

void queue_keep_sent(Queue *queue, int64_t limit_bytes) {
    queue->kept_limit_bytes = limit_bytes;
}

void queue_note_bypass(Queue *queue) {
    queue->usage.was_bypassed = true;
}

void queue_rewind(Queue *queue, int64_t held) {
    queue->cursor = (QueueCursor){held, held};
    queue->usage.last_urgent = queue->usage.last_sequence;
}

bool queue_report_loss(Queue *queue, AggregatorLoss loss, EventSink sink, GError **error) {
    return sent_report_loss(queue->database, loss, sink, error);
}

bool queue_can_repeat(Queue *queue, const char *process) {
    return sent_covers(queue->database, process, queue->cursor.confirmed);
}
