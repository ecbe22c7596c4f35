// What py-spy prints. Of each process only the thread that does its work is kept.
#pragma once

#include "common/event.h"
#include "common/pool.h"
#include "common/span.h"

typedef struct {
    const Fd__Frame **frames; // innermost first; at most LIMIT_STACK_FRAMES
    unsigned depth;
    unsigned count; // how often it was seen
} SeenStack;

typedef struct {
    GArray *stacks; // SeenStack; empty if there is a lack, or the reading was torn
    unsigned torn;
    Fd__ProcessStacks__Lack lack;
    bool holds_gil;
    int thread; // in the process's own pid namespace; -1 for the main one, or if unknown
} SpyReading;

// Both take standard output and error together, and any bytes. The result lives in `pool`.
// Of `py-spy dump --json`.
SpyReading py_spy_read_dump(Pool *pool, Span output);
// Of `py-spy record --threads --format raw`.
SpyReading py_spy_read_samples(Pool *pool, Span output);
