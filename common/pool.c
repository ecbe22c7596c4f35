#include "common/pool.h"

#include <obstack.h>
#include <string.h>

enum { BLOCK_BYTES = 16 * 1024 };

typedef struct PooledContainer {
    void *container;
    GDestroyNotify unref;
    struct PooledContainer *next;
} PooledContainer;

struct Pool {
    struct obstack pieces;
    void *start;
    ProtobufCAllocator allocator;
    PooledContainer *containers;
    GHashTable *strings; // NULL until there is one
    PoolPhrases phrases;
};

static void *take(void *pool, size_t size) {
    return obstack_alloc(&((Pool *)pool)->pieces, size);
}

static void leave(G_GNUC_UNUSED void *pool, G_GNUC_UNUSED void *piece) {
}

Pool *pool_new(void) {
    Pool *pool = g_new0(Pool, 1);
    obstack_specify_allocation(&pool->pieces, BLOCK_BYTES, sizeof(int64_t), g_malloc, g_free);
    pool->start = obstack_finish(&pool->pieces);
    pool->allocator = (ProtobufCAllocator){take, leave, pool};
    return pool;
}

void pool_reset(Pool *pool) {
    for (; pool->containers; pool->containers = pool->containers->next)
        pool->containers->unref(pool->containers->container);
    g_clear_pointer(&pool->strings, g_hash_table_unref);
    g_clear_pointer(&pool->phrases.chinese, g_hash_table_unref);
    obstack_free(&pool->pieces, pool->start);
}

void pool_free(Pool *pool) {
    if (!pool)
        return;
    pool_reset(pool);
    obstack_free(&pool->pieces, NULL);
    g_free(pool);
}

void *pool_alloc(Pool *pool, size_t size) {
    return memset(take(pool, size), 0, size);
}

void *pool_copy(Pool *pool, const void *bytes, size_t size) {
    return obstack_copy(&pool->pieces, bytes, size);
}

char *pool_copy_text(Pool *pool, const char *text, size_t len) {
    return obstack_copy0(&pool->pieces, text, len);
}

ProtobufCAllocator *pool_allocator(Pool *pool) {
    return &pool->allocator;
}

const char *pool_string(Pool *pool, const char *text) {
    static const char empty[] = "";
    if (!text || !*text)
        return empty;
    pool->strings = pool->strings ?: g_hash_table_new(g_str_hash, g_str_equal);
    char *known = g_hash_table_lookup(pool->strings, text);
    if (!known)
        g_hash_table_add(pool->strings, known = pool_copy_text(pool, text, strlen(text)));
    return known;
}

const char *pool_printf(Pool *pool, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return pool_string(pool, text);
}

PoolPhrases *pool_phrases(const Pool *pool) {
    return (PoolPhrases *)&pool->phrases;
}

static void *own(Pool *pool, void *container, GDestroyNotify unref) {
    pool->containers = pool_copy(pool, &(PooledContainer){container, unref, pool->containers}, sizeof(PooledContainer));
    return container;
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
