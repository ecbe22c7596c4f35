// A row holds a compressed parcel: events of one owner and lane whose serials follow each other without a gap. A row
// for each event would cost several times as much, and since no other serial falls inside a parcel, rows stay in order
// even when two jobs become one.
#include "aggregator/store/events.h"

#include "aggregator/store/internal.h"

// Measurements lie apart from other events, so that old ones can be dropped without reading the rest.
enum { LANE_EVIDENCE = 0, LANE_METRICS = 1 };
enum { PARCELS_PER_STEP = 1000 };
// Ranks repeat each other, so that even this fast level costs less than writing the bytes would.
enum { ZSTD_LEVEL = -1 };

void store_close_parcel(Store *store) {
    const OpenParcel *parcel = &store->parcel;
    if (!parcel->bytes->len)
        return;
    size_t room = ZSTD_compressBound(parcel->bytes->len);
    g_autofree void *frame = g_malloc(room);
    size_t size =
        ZSTD_compressCCtx(store->compressor, frame, room, parcel->bytes->data, parcel->bytes->len, ZSTD_LEVEL);
    if (ZSTD_isError(size))
        g_error("cannot compress: %s", ZSTD_getErrorName(size));
    store_run(store, "INSERT OR IGNORE INTO parcels VALUES (?, ?, ?, ?, ?)",
              SQL_VALUES(SQL_INT(parcel->owner), SQL_INT(parcel->lane), SQL_INT(parcel->last), SQL_INT(parcel->first),
                         SQL_BLOB(frame, size)));
    g_byte_array_set_size(parcel->bytes, 0);
}

static void append(GByteArray *bytes, const Fd__Event *event) {
    Fd__Parcel one = FD__PARCEL__INIT;
    one.n_events = 1;
    one.events = (Fd__Event **)&event;
    unsigned at = bytes->len;
    g_byte_array_set_size(bytes, at + fd__parcel__get_packed_size(&one));
    fd__parcel__pack(&one, bytes->data + at);
}

void store_file_event(void *store, int64_t owner, Filed filed) {
    OpenParcel *parcel = &((Store *)store)->parcel;
    int lane = filed.event->fact_case == FD__EVENT__FACT_METRICS ? LANE_METRICS : LANE_EVIDENCE;
    // A fact about a node may be filed twice, or taken out again, and so has a row to itself.
    bool alone = lane == LANE_EVIDENCE && !*filed.event->process;
    if (alone || owner != parcel->owner || lane != parcel->lane || filed.serial != parcel->last + 1)
        store_close_parcel(store);
    if (!parcel->bytes->len)
        *parcel = (OpenParcel){owner, lane, .first = filed.serial, .bytes = parcel->bytes};
    parcel->last = filed.serial;
    append(parcel->bytes, filed.event);
    if (alone || parcel->bytes->len >= PARCEL_BYTES)
        store_close_parcel(store);
}

void store_unfile_event(void *store, int64_t owner, int64_t serial) {
    store_run(store, "DELETE FROM parcels WHERE owner = ? AND lane = ? AND last = ?",
              SQL_VALUES(SQL_INT(owner), SQL_INT(LANE_EVIDENCE), SQL_INT(serial)));
}

void store_list_events(Store *store, const EventQuery *query, FiledFn visit, void *user) {
    store_close_parcel(store);
    g_auto(Rows) rows = database_query(
        store->database,
        "SELECT first, last - first + 1, events FROM parcels WHERE owner = ? AND lane = ? AND last > ? ORDER BY last",
        SQL_VALUES(SQL_INT(query->job), SQL_INT(query->metrics ? LANE_METRICS : LANE_EVIDENCE), SQL_INT(query->after)));
    store_read_parcels(store, &rows, *query, visit, user);
}

void store_each_event(void *store, int64_t owner, FiledFn visit, void *user) {
    store_list_events(store, &(EventQuery){.job = owner, .limit = INT64_MAX}, visit, user);
    store_list_events(store, &(EventQuery){.job = owner, .limit = INT64_MAX, .metrics = true}, visit, user);
}

// The serial just before the job's latest `count` measurements; 0 if it has no more than those.
static int64_t before_latest_metrics(Store *store, int64_t job, int64_t count) {
    store_close_parcel(store);
    g_auto(Rows) rows = database_query(
        store->database, "SELECT last, last - first + 1 FROM parcels WHERE owner = ? AND lane = ? ORDER BY last DESC",
        SQL_VALUES(SQL_INT(job), SQL_INT(LANE_METRICS)));
    for (; store_next(store, &rows); count -= rows_int(&rows, 1))
        if (rows_int(&rows, 1) > count)
            return rows_int(&rows, 0) - count;
    return 0;
}

void store_list_latest_metrics(Store *store, int64_t job, int64_t count, FiledFn visit, void *user) {
    store_list_events(store, &(EventQuery){job, before_latest_metrics(store, job, count), count, true}, visit, user);
}

void store_trim_metrics(Store *store, int64_t job, int64_t keep) {
    int64_t before = before_latest_metrics(store, job, keep);
    store_run(store, "DELETE FROM parcels WHERE owner = ? AND lane = ? AND last <= ?",
              SQL_VALUES(SQL_INT(job), SQL_INT(LANE_METRICS), SQL_INT(before)));
}

void store_move_events(Store *store, int64_t from, int64_t into) {
    store_close_parcel(store);
    store_run(store, "UPDATE OR REPLACE parcels SET owner = ? WHERE owner = ?",
              SQL_VALUES(SQL_INT(into), SQL_INT(from)));
}

bool store_delete_some_events(Store *store, int64_t owner) {
    store_close_parcel(store);
    store_run(store, "DELETE FROM parcels WHERE rowid IN (SELECT rowid FROM parcels WHERE owner = ? LIMIT ?)",
              SQL_VALUES(SQL_INT(owner), SQL_INT(PARCELS_PER_STEP)));
    return !store->failure && database_changes(store->database) == PARCELS_PER_STEP;
}
