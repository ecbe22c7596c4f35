// Runs py-spy, always without pausing its target, confined, and with a deadline.
#pragma once

#include <uv.h>

#include "common/span.h"

typedef struct SpyRunner SpyRunner;

// Borrows `program`, which is a path or a name in PATH, or NULL if py-spy is switched off.
SpyRunner *spy_runner_new(uv_loop_t *loop, const char *program);
// Kills what still runs.
void spy_runner_free(SpyRunner *runner);

// `output` is SPAN_NONE if py-spy ran out of time or memory, or printed too much.
typedef void (*SpyOutputFn)(Span output, void *user);

typedef enum { SPY_STARTED, SPY_MISSING, SPY_FAILED } SpyStart;

// `done` is called once if it has started, and never before this returns.
SpyStart spy_runner_dump(SpyRunner *runner, int host_pid, SpyOutputFn done, void *user);
SpyStart spy_runner_sample(SpyRunner *runner, int host_pid, int seconds, int samples, SpyOutputFn done, void *user);
SpyStart spy_runner_version(SpyRunner *runner, SpyOutputFn done, void *user);
// Nothing is called back for this `user` any more.
void spy_runner_forget(SpyRunner *runner, const void *user);
