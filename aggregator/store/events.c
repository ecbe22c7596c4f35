#include "aggregator/store/events.h"

#include "aggregator/store/time_shifts.h"
#include "common/each.h"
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

static int64_t counted_blocks(Store *store, int64_t owner) {
    return store_int(store, "SELECT count FROM block_counts WHERE owner = ?", SQL_VALUES(SQL_INT(owner)));
}

static void count_blocks(Store *store, int64_t owner, int64_t change) {
    store_run(store, "INSERT INTO block_counts VALUES (?1, ?2) ON CONFLICT (owner) DO UPDATE SET count = count + ?2",
              SQL_VALUES(SQL_INT(owner), SQL_INT(change)));
}

static void forget_block_count(Store *store, int64_t owner) {
    store_run(store, "DELETE FROM block_counts WHERE owner = ?", SQL_VALUES(SQL_INT(owner)));
}

static void write_block(Store *store, const OpenBlock *block) {
    if (!block || !block->bytes->len)
        return;
    g_autoptr(GBytes) frame = event_block_compress(block->bytes, block->compressor);
    bool is_new =
        store_run(store, "INSERT OR IGNORE INTO parcels VALUES (?, ?, ?, ?, ?)",
                  SQL_VALUES(SQL_INT(block->owner), SQL_INT(block->lane), SQL_INT(block->last), SQL_INT(block->first),
                             SQL_BLOB(g_bytes_get_data(frame, NULL), g_bytes_get_size(frame))));
    if (is_new && block->lane == LANE_EVIDENCE)
        count_blocks(store, block->owner, 1);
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
    count_blocks(store, owner,
                 -store_run(store, "DELETE FROM parcels WHERE owner = ? AND lane = ? AND last = ?",
                            SQL_VALUES(SQL_INT(owner), SQL_INT(LANE_EVIDENCE), SQL_INT(serial))));
}

void store_move_events(Store *store, int64_t from, int64_t into) {
    flush(store);
    int64_t shared = store_int(store,
                               "SELECT count(*) FROM parcels a CROSS JOIN parcels b USING (lane, last, first) "
                               "WHERE a.owner = ? AND b.owner = ? AND lane = ?",
                               SQL_VALUES(SQL_INT(from), SQL_INT(into), SQL_INT(LANE_EVIDENCE)));
    count_blocks(store, into, counted_blocks(store, from) - shared);
    forget_block_count(store, from);
    store_run(store, "UPDATE OR REPLACE parcels SET owner = ? WHERE owner = ?",
              SQL_VALUES(SQL_INT(into), SQL_INT(from)));
}

bool store_delete_some_events(Store *store, int64_t owner) {
    flush(store);
    forget_block_count(store, owner);
    return store_run(store, "DELETE FROM parcels WHERE rowid IN (SELECT rowid FROM parcels WHERE owner = ? LIMIT ?)",
                     SQL_VALUES(SQL_INT(owner), SQL_INT(BLOCKS_PER_STEP))) == BLOCKS_PER_STEP;
}

// Returns the number of whole blocks.
static int64_t read_lane(Store *store, int64_t owner, EventLane lane, EventRange range, StoredEventFn visit,
                         void *user) {
    flush(store);
    g_autoptr(TimeShifts) shifts = time_shifts_load(store, owner, visit, user);
    g_auto(Rows) rows = store_query(
        store,
        "SELECT first, last - first + 1, events FROM parcels WHERE owner = ? AND lane = ? AND last > ? ORDER BY last",
        SQL_VALUES(SQL_INT(owner), SQL_INT(lane), SQL_INT(range.after)));
    return event_blocks_read(store, &rows, range, shifts ? time_shifts_apply : visit, shifts ?: user);
}

void store_list_events(Store *store, int64_t owner, EventLane lane, EventRange range, StoredEventFn visit, void *user) {
    read_lane(store, owner, lane, range, visit, user);
}

static void note_node(StoredEvent stored, void *nodes) {
    if (*stored.event->node && !g_hash_table_contains(nodes, stored.event->node))
        g_hash_table_add(nodes, g_strdup(stored.event->node));
}

// The block does not say whose events it held, so each node may have lost some.
static void visit_damage(Store *store, int64_t owner, StoredEventFn visit, void *user) {
    g_autoptr(GHashTable) nodes = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    read_lane(store, owner, LANE_EVIDENCE, ALL_EVENTS, note_node, nodes);
    g_auto(Rows) rows = store_query(store, "SELECT node FROM job_nodes WHERE job = ?", SQL_VALUES(SQL_INT(owner)));
    while (store_next(store, &rows))
        g_hash_table_add(nodes, g_strdup(rows_text(&rows, 0)));
    Fd__Event event = event_with_gap((Fd__Event)FD__EVENT__INIT, DAMAGED_BLOCK_GAP(0));
    EACH_KEY (char, node, nodes) {
        event.node = node;
        visit((StoredEvent){0, &event}, user);
    }
}

bool store_list_evidence(Store *store, int64_t owner, StoredEventFn visit, void *user) {
    int64_t whole = read_lane(store, owner, LANE_EVIDENCE, ALL_EVENTS, visit, user);
    if (whole >= counted_blocks(store, owner))
        return true;
    visit_damage(store, owner, visit, user);
    return false;
}

static void ignore(G_GNUC_UNUSED StoredEvent stored, G_GNUC_UNUSED void *user) {
}

void store_write_off_damage(Store *store, int64_t owner) {
    int64_t whole = read_lane(store, owner, LANE_EVIDENCE, ALL_EVENTS, ignore, NULL);
    count_blocks(store, owner, whole - counted_blocks(store, owner));
}

void store_each_event(Store *store, int64_t owner, StoredEventFn visit, void *user) {
    store_list_evidence(store, owner, visit, user);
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
    EventRange latest = {.after = before_latest_metrics(store, job, count), .limit = count};
    store_list_events(store, job, LANE_METRICS, latest, visit, user);
}

void store_trim_metrics(Store *store, int64_t job, int64_t keep) {
    int64_t before = before_latest_metrics(store, job, keep);
    store_run(store, "DELETE FROM parcels WHERE owner = ? AND lane = ? AND last <= ?",
              SQL_VALUES(SQL_INT(job), SQL_INT(LANE_METRICS), SQL_INT(before)));
}
