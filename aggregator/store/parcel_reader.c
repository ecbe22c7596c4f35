// Unpacking is a third of the time that a large job takes to load, so another thread does it a stretch ahead.
#include "aggregator/store/internal.h"
#include "common/arena.h"
#include "common/each.h"
#include "common/limits.h"
#include "common/log.h"

enum { STRETCH_EVENTS = 4096, LARGEST_PARCEL_BYTES = PARCEL_BYTES + 2 * LIMIT_BATCH_BYTES };

typedef struct {
    int64_t first;
    GBytes *frame;
    const Fd__Parcel *parcel; // NULL until it is unpacked, and if it is damaged
} Row;

typedef struct {
    GArray *rows;
    Arena arena;
} Stretch;

static void stretch_free(Stretch *stretch) {
    EACH_IN_ARRAY (Row, row, stretch->rows)
        g_bytes_unref(row->frame);
    g_array_unref(stretch->rows);
    arena_clear(&stretch->arena);
    g_free(stretch);
}

// The next rows, up to about `wanted` events. NULL if there are none.
static Stretch *fetch(Store *store, Rows *rows, int64_t wanted) {
    Stretch *stretch = g_new(Stretch, 1);
    stretch->rows = g_array_new(FALSE, FALSE, sizeof(Row));
    arena_init(&stretch->arena);
    for (wanted = MIN(wanted, STRETCH_EVENTS); wanted > 0 && store_next(store, rows);) {
        size_t size;
        const void *frame = rows_blob(rows, 2, &size);
        Row row = {.first = rows_int(rows, 0), .frame = g_bytes_new(frame, size)};
        g_array_append_val(stretch->rows, row);
        wanted -= MAX(rows_int(rows, 1), 1);
    }
    if (!stretch->rows->len)
        g_clear_pointer(&stretch, stretch_free);
    return stretch;
}

static void *unpack(void *data) {
    Stretch *stretch = data;
    ZSTD_DCtx *context = ZSTD_createDCtx();
    EACH_IN_ARRAY (Row, row, stretch->rows) {
        size_t frame_size;
        const void *frame = g_bytes_get_data(row->frame, &frame_size);
        size_t room = MIN(ZSTD_getFrameContentSize(frame, frame_size), LARGEST_PARCEL_BYTES);
        g_autofree void *bytes = g_malloc(room);
        size_t size = ZSTD_decompressDCtx(context, bytes, room, frame, frame_size);
        row->parcel = ZSTD_isError(size) ? NULL : fd__parcel__unpack(&stretch->arena.allocator, size, bytes);
    }
    ZSTD_freeDCtx(context);
    return stretch;
}

// Moves the query on. Two jobs that became one may each have had the same measurement of their node.
static void visit_stretch(const Stretch *stretch, EventQuery *query, FiledFn visit, void *user) {
    EACH_IN_ARRAY (const Row, row, stretch->rows) {
        if (!row->parcel)
            log_warning("the stored events from number %" G_GINT64_FORMAT " are damaged, and left out", row->first);
        for (size_t i = 0; row->parcel && i < row->parcel->n_events && query->limit > 0; i++) {
            Filed filed = {row->first + (int64_t)i, row->parcel->events[i]};
            if (filed.serial <= query->after)
                continue;
            visit(filed, user);
            query->after = filed.serial;
            query->limit--;
        }
    }
}

void store_read_parcels(Store *store, Rows *rows, EventQuery query, FiledFn visit, void *user) {
    Stretch *stretch = fetch(store, rows, query.limit);
    if (stretch)
        unpack(stretch);
    while (stretch) {
        Stretch *next = fetch(store, rows, query.limit);
        GThread *ahead = next ? g_thread_new("unpack", unpack, next) : NULL;
        visit_stretch(stretch, &query, visit, user);
        stretch_free(stretch);
        stretch = ahead ? g_thread_join(ahead) : NULL;
    }
}
