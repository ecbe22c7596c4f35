// A job's stalls, and the latest stacks of each of its processes. Equal stacks are kept once for the whole job.
#pragma once

#include "aggregator/diagnose/report.h"
#include "common/frames.h"

typedef struct {
    StackFrame *frames; // innermost first; a loader's worker ends at its loop
    unsigned depth;
    Fd__Stack__Call call;
    FrameKind top;     // of the innermost frame
    FrameKind context; // the outermost of the loader and the pauses that it is in; else FRAME_PLAIN
    bool is_pairwise, is_of_worker;
    const char *collective; // as the job called it, such as all_reduce; NULL unless it is in one
    unsigned own;           // see frames_own
    FrameAuthor top_author, own_author;
    unsigned references;
} KnownStack;

// What one answer says of one process.
typedef struct ProcessReading {
    int64_t request, time_us, span_us;
    Fd__ProcessStacks facts; // without its arrays
    unsigned stack_count;
    const KnownStack **stacks; // the commonest first
    uint32_t *counts;
    GPtrArray *workers; // ProcessReading; may be NULL
    struct StackState *owner;
} ProcessReading;

typedef struct {
    const ProcessReading *latest[2]; // the newer first; either may be NULL
} LatestReadings;

typedef struct {
    int64_t noticed_us, updated_us;
    Fd__Stall facts; // the latest before its end
    int64_t over_us; // 0 unless the job went on
    const char *mistaken_for;
} KeptStall;

typedef struct StackState StackState;

StackState *stack_state_new(void);
void stack_state_free(StackState *state);
// Takes Stall and Stacks events in any order, and ignores all others. Keeps nothing of `event`.
void stack_state_add(StackState *state, const Fd__Event *event);
// Frees what is known of the processes whose last answer is older.
void stack_state_forget(StackState *state, int64_t before_us);

// KeptStall: the latest few dozen, in order.
const GArray *stack_state_stalls(const StackState *state);
// When the last answer for that purpose came; 0 if none has.
int64_t stack_state_answered_us(const StackState *state, Fd__Stacks__Purpose purpose);
LatestReadings stack_state_readings(const StackState *state, const char *node, const char *process,
                                    Fd__Stacks__Purpose purpose);
