// Finds slow ranks in samples of their stacks. The others wait for a slow rank, so it is the one that waits least.
#pragma once

#include "aggregator/diagnose/progress/answer_round.h"

typedef struct {
    Device *device;
    const ProcessReading *reading;
    unsigned samples;
    double share;      // of them in a wait
    double peer_share; // the median of its peers'; -1 if it has too few
    double deviations; // by which it waits less than they, in standard errors
    bool is_slow;
} WaitShare;

typedef struct {
    GArray *ranks; // WaitShare of each rank with enough samples, the lowest share first
    double median;
    bool is_pipeline;
    bool has_peers;        // some rank could be compared
    unsigned waiting_less; // than their peers; if these are many and apart, they differ by their role and none is slow
} WaitShares;

// It lives in the attempt's pool.
WaitShares wait_shares_of(const Attempt *attempt, const AnswerRound *round);

typedef struct {
    const KnownStack *stack; // its commonest in that function; NULL if there is none
    double share;            // of its time that it spends there and the others do not
} ExtraTime;

// The function in which a rank most exceeds the others.
ExtraTime wait_shares_extra_time(const WaitShares *shares, const WaitShare *rank);
