// A running job "j" under a live rig, with agents that send its steps and counters and answer requests.
// Rank r runs on node n<r / 4>, device r % 4, with the pid 5000 + r.
#pragma once

#include "tests/sim/silent_hangs.h"
#include "tests/unit/live/agents.h"

enum { MOST_PLAYED_RANKS = 32 };

typedef struct {
    const char *stacks[3]; // as in silent_hangs.h; the first alone if it does not move, and none without frames
    Fd__Stack__Call call;
    Fd__ProcessStacks facts;
    const char *worker_stack;
    Fd__ProcessStacks worker_facts;
    double wait_share; // while it is sampled; it spends the rest in its first stack
} PlayedRank;

typedef struct {
    int ranks;
    PlayedRank rank[MOST_PLAYED_RANKS];
    int step_s; // 0 while it prints no step
    const char *step_format;
    bool has_counters, sends, computes;
    int unread_ranks;      // the first ones, whose devices give no readings
    int deaf_node;         // whose agent is of an older release; -1 for none
    int requests[4], step; // so far, of each kind, to the first node
} PlayedJob;

extern PlayedJob played;

// Every rank is then in all_reduce, should anyone look.
void play_start(int ranks);
void play_end(void);
// Restarts its ranks.
void play_restart(void);
void play_cancel(void);
void play_seconds(int seconds);
void play_print(const char *line);
// Of an event that is about a rank's device, or with `is_of_process` about the rank.
void play_send(int rank, bool is_of_process, ProtobufCMessage *fact);

const Report *played_report(void);
// Plays until the job has a finding, and returns for how many seconds; -1 if it has none within `most_s`.
int play_until_finding(int most_s);
const Finding *played_finding(void);
// The first that is not tentative, or NULL.
const Finding *played_warning(void);
