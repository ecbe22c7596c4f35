#include "common/arena.h"

enum { BLOCK_BYTES = 32 * 1024 };

static void *take(void *pieces, size_t size) {
    return obstack_alloc((struct obstack *)pieces, size);
}

static void leave(G_GNUC_UNUSED void *pieces, G_GNUC_UNUSED void *piece) {
}

void arena_init(Arena *arena) {
    arena->allocator = (ProtobufCAllocator){take, leave, &arena->pieces};
    obstack_specify_allocation(&arena->pieces, BLOCK_BYTES, 0, g_malloc, g_free);
    arena->start = obstack_finish(&arena->pieces);
}

char *arena_copy_text(Arena *arena, const char *bytes, size_t size) {
    return obstack_copy0(&arena->pieces, bytes, size);
}

void arena_reset(Arena *arena) {
    obstack_free(&arena->pieces, arena->start);
}

void arena_clear(Arena *arena) {
    obstack_free(&arena->pieces, NULL);
}
