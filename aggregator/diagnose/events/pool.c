#include "aggregator/diagnose/events/pool.h"

#include <string.h>

#include "common/each.h"

enum { FIRST_BLOCK_BYTES = 2048, LARGEST_BLOCK_BYTES = 256 * 1024, RECENT_STRINGS = 64 };

typedef struct {
    void *object;
    GDestroyNotify release;
} Owned;

struct Pool {
    GArray *owned;
    GStringChunk *strings;
    const char *recent[RECENT_STRINGS]; // interned; most events repeat the strings of the one before
    char *free_at;
    size_t free_bytes, block_bytes;
};

Pool *pool_new(void) {
    Pool *pool = g_new0(Pool, 1);
    pool->owned = g_array_new(FALSE, FALSE, sizeof(Owned));
    pool->strings = g_string_chunk_new(FIRST_BLOCK_BYTES);
    pool->block_bytes = FIRST_BLOCK_BYTES / 2;
    return pool;
}

void pool_free(Pool *pool) {
    if (!pool)
        return;
    EACH_IN_ARRAY (Owned, owned, pool->owned)
        owned->release(owned->object);
    g_array_unref(pool->owned);
    g_string_chunk_free(pool->strings);
    g_free(pool);
}

static void *own(Pool *pool, void *object, GDestroyNotify release) {
    g_array_append_vals(pool->owned, &(Owned){object, release}, 1);
    return object;
}

void *pool_alloc(Pool *pool, size_t size) {
    size = (size + sizeof(int64_t) - 1) & ~(sizeof(int64_t) - 1);
    if (size > pool->free_bytes) {
        pool->block_bytes = MIN(pool->block_bytes * 2, LARGEST_BLOCK_BYTES);
        pool->free_bytes = MAX(pool->block_bytes, size);
        pool->free_at = own(pool, g_malloc0(pool->free_bytes), g_free);
    }
    void *memory = pool->free_at;
    pool->free_at += size;
    pool->free_bytes -= size;
    return memory;
}

const char *pool_string(Pool *pool, const char *text) {
    static const char empty[] = "";
    if (!text || !*text)
        return empty;
    size_t len = strlen(text);
    const char **recent =
        &pool->recent[(len * 5 + (unsigned char)text[0] + (unsigned char)text[len - 1]) % RECENT_STRINGS];
    if (!*recent || strcmp(*recent, text) != 0)
        *recent = g_string_chunk_insert_const(pool->strings, text);
    return *recent;
}

const char *pool_printf(Pool *pool, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return pool_string(pool, text);
}

GPtrArray *pool_list(Pool *pool) {
    return own(pool, g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
}

GArray *pool_array(Pool *pool, size_t element_size) {
    return own(pool, g_array_new(FALSE, TRUE, (guint)element_size), (GDestroyNotify)g_array_unref);
}

GHashTable *pool_table(Pool *pool) {
    return own(pool, g_hash_table_new(NULL, NULL), (GDestroyNotify)g_hash_table_unref);
}

static void *duplicate(Pool *pool, const void *bytes, size_t size) {
    return size ? memcpy(pool_alloc(pool, size), bytes, size) : NULL;
}

// Of an element of a repeated field. The facts that are kept repeat only strings, messages and 32-bit numbers.
static size_t element_size(const ProtobufCFieldDescriptor *field) {
    bool is_pointer = field->type == PROTOBUF_C_TYPE_STRING || field->type == PROTOBUF_C_TYPE_MESSAGE;
    return is_pointer ? sizeof(void *) : sizeof(int32_t);
}

// Replaces what a shallow copy points to. The schema has no recursive message, so the depth is fixed.
static void deepen(Pool *pool, ProtobufCMessage *message) {
    message->n_unknown_fields = 0;
    message->unknown_fields = NULL;
    for (unsigned i = 0; i < message->descriptor->n_fields; i++) {
        const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
        void **values = G_STRUCT_MEMBER_P(message, field->offset);
        size_t count = 1;
        if (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF)
            count = G_STRUCT_MEMBER(uint32_t, message, field->quantifier_offset) == field->id;
        if (field->label == PROTOBUF_C_LABEL_REPEATED) {
            count = G_STRUCT_MEMBER(size_t, message, field->quantifier_offset);
            *values = duplicate(pool, *values, count * element_size(field));
            values = *values;
            if (!values)
                continue;
        }
        for (size_t at = 0; at < count && field->type == PROTOBUF_C_TYPE_STRING; at++)
            values[at] = EVENT_STRING(pool_string(pool, values[at]));
        for (size_t at = 0; at < count && field->type == PROTOBUF_C_TYPE_MESSAGE && values[at]; at++)
            values[at] = pool_copy_message(pool, values[at]);
    }
}

void *pool_copy_message(Pool *pool, const ProtobufCMessage *message) {
    ProtobufCMessage *copy = duplicate(pool, message, message->descriptor->sizeof_message);
    deepen(pool, copy);
    return copy;
}

void pool_copy_event(Pool *pool, Fd__Event *copy, const Fd__Event *event, void *fact) {
    *copy = *event;
    copy->fact_case = FD__EVENT__FACT__NOT_SET;
    copy->text = NULL;
    deepen(pool, &copy->base);
    // A line carries its time, so no other equals it, and interning it would be wasted.
    if (event->text && *event->text)
        copy->text = g_string_chunk_insert(pool->strings, event->text);
    copy->fact_case = event->fact_case;
    copy->start = fact; // every member of the union is a message
}
