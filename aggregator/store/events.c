#include "aggregator/store/events.h"

#include "common/facts.h"

enum { BLOCKS_PER_STEP = 1000 };

// The transaction's latest events, until their run ends.
typedef struct {
    int64_t owner;
    EventLane lane;
    int64_t first, last; // serials
    GByteArray *bytes;   // empty between runs
    ZSTD_CCtx *compressor;
} OpenBlock;

static void write_block(Store *store, const OpenBlock *block) {
    if (!block || !block->bytes->len)
        return;
    g_autoptr(GBytes) frame = event_block_compress(block->bytes, block->compressor);
    store_run(store, "INSERT OR IGNORE INTO parcels VALUES (?, ?, ?, ?, ?)",
              SQL_VALUES(SQL_INT(block->owner), SQL_INT(block->lane), SQL_INT(block->last), SQL_INT(block->first),
                         SQL_BLOB(g_bytes_get_data(frame, NULL), g_bytes_get_size(frame))));
    g_byte_array_set_size(block->bytes, 0);
}

static void write_last_block(Store *store, void *data) {
    g_autofree OpenBlock *block = data;
    write_block(store, block);
    g_byte_array_unref(block->bytes);
    ZSTD_freeCCtx(block->compressor);
}

static void flush(Store *store) {
    write_block(store, store_deferred(store, write_last_block));
}

static OpenBlock *open_block(Store *store) {
    OpenBlock *block = store_deferred(store, write_last_block);
    if (block)
        return block;
    block = g_new(OpenBlock, 1);
    *block = (OpenBlock){.bytes = g_byte_array_new(), .compressor = ZSTD_createCCtx()};
    store_defer(store, write_last_block, block);
    return block;
}

void store_add_event(Store *store, int64_t owner, StoredEvent stored, GBytes *packed) {
    OpenBlock *block = open_block(store);
    EventLane lane = fact_policy(stored.event)->priority == PRIORITY_METRICS ? LANE_METRICS : LANE_EVIDENCE;
    // A fact about a node may be added twice, or removed again, and so has a row to itself.
    bool alone = lane == LANE_EVIDENCE && !*stored.event->process;
    if (alone || owner != block->owner || lane != block->lane || stored.serial != block->last + 1)
        write_block(store, block);
    if (!block->bytes->len)
        *block = (OpenBlock){owner, lane, stored.serial, 0, block->bytes, block->compressor};
    block->last = stored.serial;
    event_block_append(block->bytes, packed);
    if (alone || block->bytes->len >= EVENT_BLOCK_BYTES)
        write_block(store, block);
}

void store_remove_event(Store *store, int64_t owner, int64_t serial) {
    store_run(store, "DELETE FROM parcels WHERE owner = ? AND lane = ? AND last = ?",
              SQL_VALUES(SQL_INT(owner), SQL_INT(LANE_EVIDENCE), SQL_INT(serial)));
}

void store_move_events(Store *store, int64_t from, int64_t into) {
    flush(store);
    store_run(store, "UPDATE OR REPLACE parcels SET owner = ? WHERE owner = ?",
              SQL_VALUES(SQL_INT(into), SQL_INT(from)));
}

bool store_delete_some_events(Store *store, int64_t owner) {
    flush(store);
    return store_run(store, "DELETE FROM parcels WHERE rowid IN (SELECT rowid FROM parcels WHERE owner = ? LIMIT ?)",
                     SQL_VALUES(SQL_INT(owner), SQL_INT(BLOCKS_PER_STEP))) == BLOCKS_PER_STEP;
}

void store_list_events(Store *store, int64_t owner, EventLane lane, EventRange range, StoredEventFn visit, void *user) {
    flush(store);
    g_auto(Rows) rows = store_query(
        store,
        "SELECT first, last - first + 1, events FROM parcels WHERE owner = ? AND lane = ? AND last > ? ORDER BY last",
        SQL_VALUES(SQL_INT(owner), SQL_INT(lane), SQL_INT(range.after)));
    event_blocks_read(store, &rows, range, visit, user);
}

void store_each_event(Store *store, int64_t owner, StoredEventFn visit, void *user) {
    store_list_events(store, owner, LANE_EVIDENCE, ALL_EVENTS, visit, user);
    store_list_events(store, owner, LANE_METRICS, ALL_EVENTS, visit, user);
}

// The serial just before the job's latest `count` measurements; 0 if it has no more than those.
static int64_t before_latest_metrics(Store *store, int64_t job, int64_t count) {
    flush(store);
    g_auto(Rows) rows =
        store_query(store, "SELECT last, last - first + 1 FROM parcels WHERE owner = ? AND lane = ? ORDER BY last DESC",
                    SQL_VALUES(SQL_INT(job), SQL_INT(LANE_METRICS)));
    for (; store_next(store, &rows); count -= rows_int(&rows, 1))
        if (rows_int(&rows, 1) > count)
            return rows_int(&rows, 0) - count;
    return 0;
}

void store_list_latest_metrics(Store *store, int64_t job, int64_t count, StoredEventFn visit, void *user) {
    EventRange latest = {before_latest_metrics(store, job, count), count};
    store_list_events(store, job, LANE_METRICS, latest, visit, user);
}

void store_trim_metrics(Store *store, int64_t job, int64_t keep) {
    int64_t before = before_latest_metrics(store, job, keep);
    store_run(store, "DELETE FROM parcels WHERE owner = ? AND lane = ? AND last <= ?",
              SQL_VALUES(SQL_INT(job), SQL_INT(LANE_METRICS), SQL_INT(before)));
}

uint64_t store_spool_sequence(Store *store, const char *node, const char *spool_id) {
    return (uint64_t)store_int(store, "SELECT sequence FROM spools WHERE node = ? AND spool_id = ?",
                               SQL_VALUES(SQL_TEXT(node), SQL_TEXT(spool_id)));
}

void store_set_spool_sequence(Store *store, const char *node, const char *spool_id, uint64_t sequence, int64_t now_us) {
    store_run(store, "INSERT OR REPLACE INTO spools VALUES (?, ?, ?, ?)",
              SQL_VALUES(SQL_TEXT(node), SQL_TEXT(spool_id), SQL_INT(sequence), SQL_INT(now_us)));
}
