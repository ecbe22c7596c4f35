// The form in which events are stored: a run of them whose serials follow each other without a gap, compressed and with
// a checksum. A row for each event would cost several times as much, and since no other serial falls inside a block,
// rows stay in order even when two jobs become one.
// Blocks of release 0.1.0 have no checksum. A damaged block of measurements shows only in the job's list of them.
#pragma once

#include <zstd.h>

#include "aggregator/store/store.h"
#include "common/event.h"

// A block is closed once it has this size.
enum { EVENT_BLOCK_BYTES = 32 * 1024 };

// An event with its place in the order of arrival. Copies that several jobs have share the serial.
typedef struct {
    int64_t serial;
    const Fd__Event *event;
} StoredEvent;

typedef void (*StoredEventFn)(StoredEvent stored, void *user);

void event_block_append(GByteArray *block, GBytes *packed_event);
GBytes *event_block_compress(const GByteArray *block, ZSTD_CCtx *context);

typedef struct {
    int64_t after; // only serials above this
    int64_t limit;
    bool shows_damage; // a Gap stands in the place of each damaged block
} EventRange;

// Visits the events in rows of (first serial, count, compressed block), which must be in order. Leaves out the damaged
// blocks, and returns how many of the others it has read.
int64_t event_blocks_read(Store *store, Rows *rows, EventRange range, StoredEventFn visit, void *user);
