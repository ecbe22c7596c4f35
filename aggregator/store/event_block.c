#include "aggregator/store/event_block.h"

#include "common/each.h"
#include "common/limits.h"
#include "common/pool.h"
#include "common/secret/records.h"

enum { EVENTS_AT_ONCE = 1024, GROUPS_AHEAD = 3, LARGEST_BLOCK_BYTES = EVENT_BLOCK_BYTES + 2 * LIMIT_BATCH_BYTES };
// Ranks repeat each other, so that even this fast level costs less than writing the bytes would.
enum { ZSTD_LEVEL = -1 };

void event_block_append(GByteArray *block, GBytes *packed_event) {
    Fd__EventBlock one = FD__EVENT_BLOCK__INIT;
    one.n_events = 1;
    one.events = &(ProtobufCBinaryData){g_bytes_get_size(packed_event), (void *)g_bytes_get_data(packed_event, NULL)};
    unsigned at = block->len;
    g_byte_array_set_size(block, at + fd__event_block__get_packed_size(&one));
    fd__event_block__pack(&one, block->data + at);
}

GBytes *event_block_compress(const GByteArray *block, ZSTD_CCtx *context) {
    size_t room = ZSTD_compressBound(block->len);
    void *frame = g_malloc(room);
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, ZSTD_LEVEL);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t size = ZSTD_compress2(context, frame, room, block->data, block->len);
    if (ZSTD_isError(size))
        g_error("cannot compress: %s", ZSTD_getErrorName(size));
    return g_bytes_new_take(frame, size);
}

typedef struct {
    int64_t first, count;
    GBytes *frame;
    bool is_damaged;
} CompressedBlock;

// A thousand or so events, which one thread unpacks while another visits those before them.
typedef struct {
    GArray *blocks; // CompressedBlock
    GArray *events; // StoredEvent, once they are unpacked
    Pool *pool;
    bool shows_damage;
    int64_t masked_after; // a serial
} BlockGroup;

static void group_free(BlockGroup *group) {
    EACH_IN_ARRAY (CompressedBlock, block, group->blocks)
        g_bytes_unref(block->frame);
    g_array_unref(group->blocks);
    g_array_unref(group->events);
    pool_free(group->pool);
    g_free(group);
}

// The next rows, up to about the range's limit. NULL if there are none.
static BlockGroup *fetch(Store *store, Rows *rows, EventRange range, int64_t masked_after) {
    BlockGroup *group = g_new(BlockGroup, 1);
    group->blocks = g_array_new(FALSE, FALSE, sizeof(CompressedBlock));
    group->events = g_array_new(FALSE, FALSE, sizeof(StoredEvent));
    group->pool = pool_new();
    group->shows_damage = range.shows_damage;
    group->masked_after = masked_after;
    for (int64_t wanted = MIN(range.limit, EVENTS_AT_ONCE); wanted > 0 && store_next(store, rows);) {
        size_t size;
        const void *frame = rows_blob(rows, 2, &size);
        CompressedBlock block = {rows_int(rows, 0), rows_int(rows, 1), g_bytes_new(frame, size), false};
        g_array_append_val(group->blocks, block);
        wanted -= MAX(rows_int(rows, 1), 1);
    }
    if (!group->blocks->len)
        g_clear_pointer(&group, group_free);
    return group;
}

static bool unpack_block(BlockGroup *group, const CompressedBlock *compressed, ZSTD_DCtx *context) {
    size_t frame_size;
    const void *frame = g_bytes_get_data(compressed->frame, &frame_size);
    size_t room = MIN(ZSTD_getFrameContentSize(frame, frame_size), LARGEST_BLOCK_BYTES);
    g_autofree void *bytes = g_malloc(room);
    size_t size = ZSTD_decompressDCtx(context, bytes, room, frame, frame_size);
    ProtobufCAllocator *allocator = pool_allocator(group->pool);
    const Fd__EventBlock *block = ZSTD_isError(size) ? NULL : fd__event_block__unpack(allocator, size, bytes);
    if (!block || (int64_t)block->n_events != compressed->count)
        return false;
    for (size_t i = 0; i < block->n_events; i++) {
        ProtobufCBinaryData packed = block->events[i];
        StoredEvent stored = {compressed->first + (int64_t)i,
                              compressed->first > group->masked_after
                                  ? fd__event__unpack(allocator, packed.len, packed.data)
                                  : secret_unpack_event(allocator, packed)};
        if (!stored.event)
            return false;
        g_array_append_val(group->events, stored);
    }
    return true;
}

static void add_gap(BlockGroup *group, const CompressedBlock *block) {
    Fd__Gap *gap = POOL_NEW(group->pool, Fd__Gap);
    *gap = *EVENT_GAP("these events were damaged on the aggregator's disk", .lost = (uint64_t)block->count);
    Fd__Event *event = POOL_NEW(group->pool, Fd__Event);
    *event = event_with_gap((Fd__Event)FD__EVENT__INIT, gap);
    StoredEvent stored = {block->first + block->count - 1, event};
    g_array_append_val(group->events, stored);
}

static void *unpack(void *data) {
    BlockGroup *group = data;
    ZSTD_DCtx *context = ZSTD_createDCtx();
    EACH_IN_ARRAY (CompressedBlock, block, group->blocks) {
        unsigned before = group->events->len;
        block->is_damaged = !unpack_block(group, block, context);
        if (!block->is_damaged)
            continue;
        g_array_set_size(group->events, before);
        if (group->shows_damage)
            add_gap(group, block);
    }
    ZSTD_freeDCtx(context);
    return group;
}

// Unpacking is most of the time that a large job takes to load, so other threads do it some groups ahead.
int64_t event_blocks_read(Store *store, Rows *rows, EventRange range, StoredEventFn visit, void *user) {
    const int64_t masked_after = store_int(store, "SELECT since_serial FROM masking", NULL);
    int64_t whole = 0;
    BlockGroup *group = fetch(store, rows, range, masked_after);
    if (group)
        unpack(group);
    GQueue ahead = G_QUEUE_INIT; // GThread
    while (group) {
        for (BlockGroup *next; ahead.length < GROUPS_AHEAD && (next = fetch(store, rows, range, masked_after));)
            g_queue_push_tail(&ahead, g_thread_new("unpack", unpack, next));
        // Two jobs that became one may each have had the same measurement of their node.
        EACH_IN_ARRAY (const StoredEvent, stored, group->events) {
            if (stored->serial <= range.after || range.limit <= 0)
                continue;
            visit(*stored, user);
            range.after = stored->serial;
            range.limit--;
        }
        EACH_IN_ARRAY (const CompressedBlock, block, group->blocks)
            whole += !block->is_damaged;
        group_free(group);
        group = ahead.length ? g_thread_join(g_queue_pop_head(&ahead)) : NULL;
    }
    return whole;
}
