// The one owner of running jobs, nodes and devices. Events come in through route.h, inside a transaction. Alerts and
// the API read the fleet and its verdicts, and ask for reports through report_request.h.
#pragma once

#include "aggregator/live/progress_watch.h"
#include "aggregator/live/verdict_queue.h"

typedef struct {
    const char *path; // of the database
    Catalog *catalog;
    SlowThresholds slow;
    Retention retention;
    const Clock *clock; // NULL for the system's
    WatchSettings watch;
} LiveSettings;

typedef struct {
    const Clock *clock;
    Transactions *transactions;
    Fleet fleet; // filled anew after a failed commit: keep none of its jobs or nodes between calls from the loop
    VerdictQueue verdicts;
    // Of the last request that could not use a job's own engine. People tend to ask about one job several times.
    struct {
        Engine *engine;
        int64_t job, until_us;
    } spare;
    char *path;
    Retention retention;
    WatchSettings watch;
    int64_t prune_us, prune_record_us, trim_us, watch_us; // monotonic times at which they are due
} Live;

// Opens the store and brings back the running jobs. From then on transactions_tick has it notice silence, end jobs,
// apply retention and start the verdicts that time has made due.
Live *live_open(uv_loop_t *loop, const LiveSettings *settings, GError **error);
// Starts no more verdicts, so that the loop runs out of work. Free it after that, and let the loop close its handles.
void live_stop(Live *live);
void live_free(Live *live);

// Calls `done` once the job with that key has a verdict on record that covers what is known now, or cannot get one.
void live_await_verdict(Live *live, int64_t job, void (*done)(void *user), void *user);
