// Memory for unpacked messages and strings that are dropped together. Unpacking makes a dozen small pieces for each
// event.
#pragma once

#include <glib.h>
#include <obstack.h>
#include <protobuf-c/protobuf-c.h>

typedef struct {
    ProtobufCAllocator allocator; // for the generated unpack functions; what they return needs no freeing
    struct obstack pieces;
    void *start;
} Arena;

// In place: an arena cannot be moved.
void arena_init(Arena *arena);
// A copy of the bytes, with a terminator.
char *arena_copy_text(Arena *arena, const char *bytes, size_t size);
// Drops all that was unpacked, and keeps the first block for what comes next.
void arena_reset(Arena *arena);
void arena_clear(Arena *arena);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Arena, arena_clear)
