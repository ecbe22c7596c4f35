// Memory for many small things that are freed all at once: unpacked messages, a job's events, a verdict's tables.
#pragma once

#include <glib.h>
#include <protobuf-c/protobuf-c.h>

typedef struct Pool Pool;

Pool *pool_new(void);
// Frees all that the pool has given out, and keeps its first block for what comes next.
void pool_reset(Pool *pool);
void pool_free(Pool *pool);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pool, pool_free)

// Zeroed.
void *pool_alloc(Pool *pool, size_t size);
#define POOL_NEW(pool, type) ((type *)pool_alloc(pool, sizeof(type)))
void *pool_copy(Pool *pool, const void *bytes, size_t size);
// With a terminator.
char *pool_copy_text(Pool *pool, const char *text, size_t len);
// For the generated unpack functions; what they return needs no freeing.
ProtobufCAllocator *pool_allocator(Pool *pool);

// Equal strings of one pool are the same pointer. NULL is taken for "".
const char *pool_string(Pool *pool, const char *text);
const char *pool_printf(Pool *pool, const char *format, ...) G_GNUC_PRINTF(2, 3);

// What common/phrase.c keeps in a pool.
typedef struct {
    GHashTable *chinese; // by the English; NULL until there is one
    const Pool *source;  // may be NULL
} PoolPhrases;
PoolPhrases *pool_phrases(const Pool *pool);

// Containers that are freed with the pool. The table's keys are pointers or integers.
GPtrArray *pool_list(Pool *pool);
GArray *pool_array(Pool *pool, size_t element_size);
GHashTable *pool_table(Pool *pool);
