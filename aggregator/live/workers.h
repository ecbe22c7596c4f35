// Threads for the work that the loop must not wait for. Each kind has threads of its own, and so waits for no other.
#pragma once

#include <uv.h>

#include "aggregator/live/clock.h"

typedef enum {
    WORK_COMMIT,
    WORK_VERDICT,
    WORK_LARGE_VERDICT,
    WORK_NODE_VERDICT,
    WORK_REPORT, // sends one that exists
    WORK_SCAN,   // reads a whole job, or the whole database, for a request
    WORK_KINDS,
} WorkKind;

typedef struct Workers Workers;

// The loop runs for as long as there is work.
Workers *workers_new(uv_loop_t *loop, const Clock *clock);
void workers_free(Workers *workers);

// Calls `work` on another thread, and then `done` on the loop.
void workers_run(Workers *workers, WorkKind kind, void (*work)(void *user), void (*done)(void *user), void *user);
bool workers_are_busy(const Workers *workers);
// Whether a commit or a verdict has been unfinished for minutes, so that only a restart helps.
bool workers_are_stuck(const Workers *workers);
int workers_of_kind(WorkKind kind);
