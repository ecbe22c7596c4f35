// Memory that is freed all at once, and compact copies of events in it.
#pragma once

#include <stdbool.h>

#include "common/event.h"

typedef struct Pool Pool;

Pool *pool_new(void);
void pool_free(Pool *pool);

// Zeroed.
void *pool_alloc(Pool *pool, size_t size);
#define POOL_NEW(pool, type) ((type *)pool_alloc(pool, sizeof(type)))

// Equal strings of one pool are the same pointer.
const char *pool_string(Pool *pool, const char *text);
const char *pool_printf(Pool *pool, const char *format, ...) G_GNUC_PRINTF(2, 3);

// A deep copy whose strings all come from pool_string.
void *pool_copy_message(Pool *pool, const ProtobufCMessage *message);
// The same for an event, but for its text, around a copy of its fact that others may share.
void pool_copy_event(Pool *pool, Fd__Event *copy, const Fd__Event *event, void *fact);

// The array is freed with the pool.
GPtrArray *pool_list(Pool *pool);
GArray *pool_array(Pool *pool, size_t element_size);
// A table whose keys are pointers or integers.
GHashTable *pool_table(Pool *pool);
