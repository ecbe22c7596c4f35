// The answers of an attempt's ranks to one request. Answers to different requests are never mixed: they would show one
// rank waiting for another that has long gone on.
#pragma once

#include "aggregator/diagnose/attempt/attempt.h"
#include "aggregator/diagnose/progress/stack_state.h"

typedef struct {
    Device *device;
    const ProcessReading *reading; // NULL if it has not answered
} RankAnswer;

typedef struct {
    AgentAnswers answers; // its request is 0 if there is no such round
    GArray *ranks;        // RankAnswer, for every rank, in order
    unsigned answered;
    bool is_complete; // no more answers are to be expected
} AnswerRound;

// The latest round that was asked for at or after `from_us`, and before `before_us` unless that is 0. It lives in the
// attempt's pool.
AnswerRound answer_round_latest(const Attempt *attempt, const StackState *state, Fd__Stacks__Purpose purpose,
                                int64_t from_us, int64_t before_us);
// The same, or the one before while that is the more complete.
AnswerRound answer_round_settled(const Attempt *attempt, const StackState *state, Fd__Stacks__Purpose purpose,
                                 int64_t from_us);
