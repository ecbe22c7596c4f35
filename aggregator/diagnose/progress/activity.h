// What one rank is doing, by its stacks and by /proc.
// What torch_npu's ranks show in a hang follows Huawei's source and public reports, and was never seen on an NPU.
#pragma once

#include "aggregator/diagnose/progress/answer_round.h"

typedef enum {
    // Its host keeps it from the others.
    ACTIVITY_STOPPED,
    ACTIVITY_STORAGE,
    ACTIVITY_LOADER,
    ACTIVITY_LOCK,
    ACTIVITY_CODE,
    // In a call into C, which may be a wait for its device.
    ACTIVITY_NATIVE,
    // Pauses.
    ACTIVITY_CHECKPOINT,
    ACTIVITY_COMPILING,
    ACTIVITY_EVALUATION,
    ACTIVITY_RL_PHASE,
    ACTIVITY_START_UP,
    ACTIVITY_IDLE,
    // It waits.
    ACTIVITY_COLLECTIVE,
    ACTIVITY_DEVICE_WAIT,
    ACTIVITY_OPAQUE,

    ACTIVITY_NO_FRAMES,
    ACTIVITY_NO_ANSWER,
    ACTIVITIES,
} ActivityKind;

static inline bool activity_is_stuck(ActivityKind activity) {
    return activity <= ACTIVITY_CODE;
}

static inline bool activity_is_pause(ActivityKind activity) {
    return activity >= ACTIVITY_CHECKPOINT && activity <= ACTIVITY_IDLE;
}

static inline bool activity_is_wait(ActivityKind activity) {
    return activity >= ACTIVITY_COLLECTIVE && activity <= ACTIVITY_OPAQUE;
}

// Such as "data-loader".
const char *activity_name(ActivityKind activity);
// The pause that a stack is in, whether it works or waits there; ACTIVITIES if none.
ActivityKind stack_pause(const KnownStack *stack);
// The wait that a stack is in; ACTIVITIES if none.
ActivityKind stack_wait(const KnownStack *stack);

typedef struct {
    Device *device;
    const ProcessReading *reading; // NULL without an answer
    const KnownStack *stack;       // that shows its activity; may be NULL
    unsigned own;                  // the frame of it to name
    const ProcessReading *worker;  // of its loader, that holds it up; may be NULL
    ActivityKind activity;
    bool moves;  // it was not at one place all the time
    bool has_io; // it reads or writes at speed
    bool is_odd; // set by whoever judges the ranks
} RankActivity;

// RankActivity of each rank of the round, in the pool. With `is_quiet`, counters show that no device works, so a thread
// that keeps waking only polls.
GArray *rank_activities(Pool *pool, const AnswerRound *round, bool is_quiet);
// The frame to name, or NULL.
const StackFrame *rank_activity_frame(const RankActivity *rank);
// StackFrame, with those of the loader's worker first.
GArray *rank_activity_stack(Pool *pool, const RankActivity *rank);
// A phrase such as "waiting for its data loader".
const char *rank_activity_text(Pool *pool, const RankActivity *rank);
