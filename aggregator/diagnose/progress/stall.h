// Judges an attempt whose progress is overdue, by what its ranks are doing: whether it works, pauses or hangs, and who
// holds it up.
#pragma once

#include "aggregator/diagnose/progress/activity.h"

typedef enum {
    SHAPE_UNSEEN,           // no stacks have come yet
    SHAPE_WORKING,          // the ranks move
    SHAPE_PAUSE,            // see `pause`; the odd ranks are those in it
    SHAPE_SUSPENDED,        // most ranks are stopped
    SHAPE_FINISHING,        // it has made its last step
    SHAPE_HELD_UP,          // the odd ranks keep the others waiting
    SHAPE_OTHER_COLLECTIVE, // the odd ranks wait in another collective than the rest
    SHAPE_MOST_STUCK,       // too many are stuck on their hosts to blame any
    SHAPE_ALL_WAIT,         // in this and the next, the odd ranks only differ from the rest
    SHAPE_WITHOUT_FRAMES,
} StallShape;

typedef struct StalledJob {
    const char *job; // what a sentence calls it
    Fd__Stall facts;
    int64_t noticed_us;
    AnswerRound round;
    GArray *ranks;               // RankActivity
    GPtrArray *odd;              // of those
    const RankActivity *typical; // one of the largest group of the others; may be NULL
    unsigned waiting;
    StallShape shape;
    ActivityKind pause;
    int64_t limit_us; // how long a stall of this shape may last; INT64_MAX for any time
    bool is_hung;
    const char *signature;
} StalledJob;

// NULL unless the attempt has a stall that it has not got over. It lives in the attempt's pool.
const StalledJob *stall_judge(const Attempt *attempt, const StackState *state, const char *job);
