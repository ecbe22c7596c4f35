// What the agent must not forget: events not yet acknowledged, and bookmarks that say how far each source was read.
// Both are committed together, so after a crash every line is either in an event or read again.
//
// The spool holds disk space in reserve, and works on within it when the disk is full. If it cannot be written even so,
// events wait in memory and are still delivered, and the stored bookmarks stay where they were. A crash in that state
// repeats events and loses none. But a rank that was found in that state, and ends before the agent is back, has no
// record, and gets only a presumed exit.
#pragma once

#include <uv.h>

#include "agent/uplink/queue.h"

typedef struct Spool Spool;

typedef struct {
    // Before each commit: sources emit what they hold back, and move their bookmarks.
    void (*flush)(void *user);
    // After it: there may be something to send.
    void (*committed)(void *user);
    void *user;
} SpoolHooks;

// Creates `folder` if need be and locks it against a second agent. A damaged spool is set aside.
Spool *spool_open(uv_loop_t *loop, const char *folder, const SpoolHooks *hooks, GError **error);
// Commits what is pending, without calling the hooks.
void spool_close(Spool *spool);

EventSink spool_sink(Spool *spool);
// Asks for a commit soon. Events and bookmarks do so by themselves.
void spool_request_commit(Spool *spool);

// Takes a floating value, or NULL to delete the bookmark.
void spool_set_bookmark(Spool *spool, const char *key, GVariant *value);
// NULL if there is none of that GVariant type.
GVariant *spool_bookmark(const Spool *spool, const char *key, const char *type);
GStrv spool_bookmark_keys(const Spool *spool, const char *prefix);

// The queue to send from next. Valid until control returns to the loop.
Queue *spool_outgoing(Spool *spool);
// While the aggregator listens, a long queue would only delay the next urgent event, and what is still in a log file
// is safe there. While it is away, the spool takes all it can.
void spool_set_draining(Spool *spool, bool draining);
bool spool_is_congested(Spool *spool);
// Takes note of an error from that queue.
void spool_failed(Spool *spool, const GError *error);
// Whether events wait in memory.
bool spool_is_failing(const Spool *spool);
#define SPOOL_FAILURE_REASON "the agent could not write its spool; if it restarted then, some events are stored twice"
bool spool_is_in_memory(const Spool *spool, const Queue *queue);

// The aggregator has lost events of that queue. `restate` may emit more, which is committed together with the gaps.
void spool_send_again(Spool *spool, Queue *queue, AggregatorLoss loss, void (*restate)(void *user), void *user);
// For `restate`: whether the spool has all that the aggregator lacks of a process.
bool spool_can_repeat(Spool *spool, const char *process);

// The file has lost its latest commits, or all of them.
bool spool_note_rollback(Spool *spool, GError **error);

typedef struct {
    int64_t time_us;    // 0 if nothing was lost
    bool has_bookmarks; // they outlived their events, so nothing is read again by itself
} SpoolLoss;

// The spool's own latest loss, once.
SpoolLoss spool_take_loss(Spool *spool);
#define SPOOL_DAMAGE_REASON N_("the agent's spool was damaged; unsent events are lost")
