// Numbered events that wait for the aggregator's ack, in a SQLite database of bounded size.
//
// A full queue drops its oldest metrics, then refuses new events but those that common/facts.c calls essential.
// Each loss is counted, and becomes a Gap event once there is room.
#pragma once

#include "agent/uplink/sent.h"

typedef struct Queue Queue;

// Paths for a queue that need not outlive the process.
#define QUEUE_IN_MEMORY ":memory:"
#define QUEUE_IN_TEMPORARY_FILE ""

Queue *queue_open(const char *path, int64_t limit_bytes, GError **error);
void queue_close(Queue *queue);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Queue, queue_close)

// See database_reserve.
bool queue_reserve(Queue *queue, int bytes);

// From now on, acknowledged events are kept as sent.h says.
void queue_keep_sent(Queue *queue, int64_t limit_bytes);
// Events were delivered that it has not had.
void queue_note_bypass(Queue *queue);

// Random, and the same for as long as the database lasts.
const char *queue_id(const Queue *queue);
// For a database that has gone back to an earlier state, and would give out some numbers again.
bool queue_renew_id(Queue *queue, GError **error);
int64_t queue_last_sequence(const Queue *queue);
bool queue_is_empty(const Queue *queue);
// Whether it holds more than measurements, or more of them than one batch takes.
bool queue_is_urgent(const Queue *queue);
int64_t queue_bytes(const Queue *queue);
// Whether a damaged file was set aside to open this queue.
bool queue_was_replaced(const Queue *queue);

// A list of events that are packed and ready to be stored, and a sink that appends to it.
GPtrArray *queue_items_new(void);
EventSink queue_items_sink(GPtrArray *items);

// Stores the items and the changed bookmarks (key -> text, or NULL to delete) in one transaction. `bookmarks` may be
// NULL.
bool queue_store(Queue *queue, const GPtrArray *items, GHashTable *bookmarks, GError **error);
// Adds every stored bookmark to a table that owns its keys and values.
bool queue_load_bookmarks(Queue *queue, GHashTable *bookmarks, GError **error);

typedef struct {
    uint64_t sequence;
    GBytes *event;
} QueueEntry;

// The oldest entries (QueueEntry), as many as fit one batch.
GArray *queue_peek(Queue *queue, GError **error);
// The entries up to `sequence` are no longer offered, even if the database cannot be written now.
void queue_acknowledge(Queue *queue, uint64_t sequence);
// See Batch.confirmed.
uint64_t queue_confirmed(const Queue *queue);
// Whether no aggregator can have had that sequence from this database.
bool queue_never_offered(const Queue *queue, uint64_t sequence);

// Offers the kept events after `held` again. The next commit makes that last, so store the gaps with it.
void queue_rewind(Queue *queue, int64_t held);
// For use after that: sent_report_loss and sent_covers.
bool queue_report_loss(Queue *queue, AggregatorLoss loss, EventSink sink, GError **error);
bool queue_can_repeat(Queue *queue, const char *process);
