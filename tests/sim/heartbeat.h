// HCCL's heartbeat: rings of neighbours that notice silence, and flood what they notice to every rank they can reach.
#pragma once

#include "tests/sim/say.h"

// In the order of the summary after a timeout.
typedef enum { HEARTBEAT_NO_RETRY, HEARTBEAT_CQE, HEARTBEAT_STUCK, HEARTBEAT_LOST, HEARTBEAT_KINDS } SimHeartbeatKind;

typedef struct {
    SimHeartbeatKind kind;
    const SimRank *subject, *informer;
    int64_t at_us;
} SimHeartbeatEvent;

// Every rank that the informer can reach logs it, unless it has heard the same of the subject before.
void sim_flood(SimHeartbeatEvent event);
// Repeats the events that fit the wait which the thread has just given up.
void sim_say_summary(SimThread *thread);

// The rank stays outside all collectives from `since_us`, long enough to report itself stuck.
void sim_idle(SimRank *rank, int64_t since_us);
// Neighbours notice each process that ends at `since_us` or later, if they outlive it for long enough.
void sim_notice_ends(SimRun *run, int64_t since_us);

// The rank's distinct heartbeat neighbours on other servers.
GPtrArray *sim_remote_neighbours(const SimRank *rank);
// `rank` hears no heartbeat from `silent` from `since_us` on.
void sim_lose(const SimRank *rank, const SimRank *silent, int64_t since_us);
