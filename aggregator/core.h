// The aggregator's state, and the transactions that change it. Everything here runs on the event loop's thread.
#pragma once

#include "aggregator/diagnose/slow/thresholds.h"
#include "aggregator/live/fleet.h"
#include "aggregator/store/retention.h"

// Told of every verdict as it is made, changed or not, inside the transaction that records it: what an observer writes
// to the store is committed with the verdict or not at all. Any member may be NULL.
typedef struct {
    // A running job's provisional report, or an ended job's final one. A job that is merged into another gets no last
    // call: its id then finds the other.
    void (*job)(const FleetJob *job, const Report *report, void *user);
    // The verdict on a node's idle devices. NULL once nothing is wrong with them, or a job has taken them.
    void (*idle_node)(const FleetNode *node, const Report *report, void *user);
    // A transaction was undone, or the store replaced. Whatever was read from the store must be read again.
    void (*reset)(void *user);
    // Appends its own part of /metrics.
    void (*metrics)(GString *text, void *user);
    void *user;
} Observer;

typedef struct {
    uint64_t batches, refused_batches, events, duplicate_events, bad_events;
    uint64_t verdicts, verdict_us;
    uint64_t store_failures, listener_restarts;
} Counters;

typedef struct {
    char *path; // of the database
    // Both are replaced after a failed commit: hold nothing from them across transactions.
    Store *store;
    Fleet *fleet;
    // Why the store cannot be written; NULL while it can.
    char *trouble;
    // Batches were left waiting by the last transaction, so work that can wait should.
    bool behind;
    Catalog *catalog;
    SlowThresholds slow;
    Retention retention;
    GArray *observers; // Observer
    Counters counters;
    int64_t retry_us, prune_us, trim_us; // monotonic times at which chores are due
} Core;

// Opens the store at `path` and rebuilds the running jobs.
Core *core_open(const char *path, Catalog *catalog, const SlowThresholds *slow, Retention retention, GError **error);
void core_free(Core *core);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Core, core_free)

void core_observe(Core *core, const Observer *observer);

// False while there is `trouble`; nothing may be changed then.
bool core_begin(Core *core);
// If it fails, the fleet is rebuilt from what the store does hold, and a damaged store is replaced.
bool core_commit(Core *core);

// For chores: true once the monotonic time `*due_us` has come, and then moves it on.
bool core_is_due(int64_t *due_us, int64_t every_us);

// Ends jobs, makes the verdicts that are due and applies retention.
enum { CORE_TICK_MS = 40 };
void core_tick(Core *core);
