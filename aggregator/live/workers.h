// Threads for the work that the loop must not wait for. Each kind has threads of its own, and so waits for no other.
#pragma once

#include <stdbool.h>
#include <uv.h>

typedef enum { WORK_COMMIT, WORK_JOB_VERDICT, WORK_NODE_VERDICT, WORK_REQUEST, WORK_KINDS } WorkKind;

typedef struct Workers Workers;

// The loop runs for as long as there is work.
Workers *workers_new(uv_loop_t *loop);
void workers_free(Workers *workers);

// Calls `work` on another thread, and then `done` on the loop.
void workers_run(Workers *workers, WorkKind kind, void (*work)(void *user), void (*done)(void *user), void *user);
bool workers_are_busy(const Workers *workers);
int workers_of_kind(WorkKind kind);
