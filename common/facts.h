// The table of facts: for each kind of event, how it folds, how many are kept, whose it is and how long it stands.
// The agent, fdctl and the aggregator have no such policy of their own, so that live and offline agree.
#pragma once

#include "common/event.h"
#include "common/walltime.h"

// Finer than the schema's facts wherever a flood of one sort must not crowd out another.
typedef enum {
    FACT_UNKNOWN, // from a newer agent
    FACT_START,
    FACT_EXIT,
    FACT_NODE_STATE,
    FACT_GAP,
    FACT_DEVICE_IDENTITY,
    FACT_COMM_IDENTITY,
    FACT_MEMBER,
    FACT_RANK_TABLE_ENTRY,
    FACT_SETUP_WAIT,
    FACT_TASK_WAIT,
    FACT_RETRIED_WAIT, // a line that HCCL or the runtime prints for each try
    FACT_HEARTBEAT,
    FACT_HEARTBEAT_SUMMARY,
    FACT_CQE,
    FACT_MISMATCH,
    FACT_ACTIVE,
    FACT_RESTART,
    FACT_TEARDOWN,
    FACT_ALLOCATION_RECOVERED,
    FACT_DISPATCH_RECOVERED,
    FACT_RETRY_SUCCEEDED,
    FACT_RETRY_FAILED,
    FACT_SLOW_PROGRESS, // a long wait of the host, a blocked queue or an idle rank
    FACT_ERROR_LINE,
    FACT_LOGGED_FAULT,
    FACT_INCIDENTAL_FAULT,
    FACT_UNLISTED_FAULT,
    FACT_CAUGHT_EXCEPTION,
    FACT_FATAL_EXCEPTION,
    FACT_DRIVER_FAULT,
    FACT_CLEARED_FAULT,
    FACT_INFERENCE, // a failed KV-cache link, or an instance
    FACT_EARLIER_CRASH,
    FACT_SETTING,
    FACT_NODE_SETTING,
    FACT_PORT_UP,
    FACT_PORT_DOWN,
    FACT_NODE_CHECK,
    FACT_METRICS,
    FACT_PROGRESS,
    FACT_STALL,
    FACT_STACKS,
    FACT_KINDS,
} FactKind;

typedef enum {
    FACT_OF_PROCESS,
    FACT_OF_PLOG_WRITER, // the process's if it is from a plog, else the node's: many ranks can share a console
    FACT_OF_NODE,
    FACT_OF_JOB, // every node says the same
} FactOwner;

// What a full spool gives up first. The numbers are stored.
typedef enum {
    PRIORITY_METRICS, // also never urgent, stored apart, and no news about a job
    PRIORITY_ORDINARY,
    PRIORITY_ESSENTIAL, // who a process is and how it ended, and what was lost
    PRIORITY_RECOVERY,  // between those two: without it a fault would seem to stand, but it can come in floods
} SpoolPriority;

#define FACT_NEVER_FOLDS UINT32_MAX
#define FACT_FOREVER INT64_MAX
// A fault seen in a log has nothing to clear it, so it lapses.
#define FACT_LOGGED_FAULT_US (3600 * US_PER_S)
#define FACT_LINK_DOWN_CODE "Comp_Network_Custom_01"

typedef struct {
    FactOwner owner;
    SpoolPriority priority;
    uint32_t room;      // events that one owner may have before FactCap begins to refuse
    uint32_t unfolded;  // so many events that say the same are sent one by one before any is folded
    bool folds_by_text; // its fields say too little, so a repeat must also have the same words
    bool may_be_noise;  // it proves no failure, so steady repeats may fold even across a restart of the job
    bool may_recur;     // a recovery, which another file logs, can lie in any pause between its repeats
    bool is_sampled;    // it only tells how far a log has got, so the longer nothing happens, the fewer are sent
    bool ends_repeats;  // what follows it is news, even if it was said before
    bool is_relayed;    // every rank of the job logs the same one, so one copy a minute is enough
    bool is_routine;    // a healthy job has it too, so alone it calls for no verdict
    bool is_summed_up;  // the engine keeps only a summary of such events, or the latest
    bool is_trouble;    // while it stands, its device is unwell even without a job
    int64_t stands_us;  // how long it holds on a node, unless a later one has its fact_subject; 0 for not at all
    int64_t reach_us;   // how far back it withdraws errors; see fact_withdraws
} FactPolicy;

FactKind fact_kind(const Fd__Event *event);
const FactPolicy *fact_kind_policy(FactKind kind);
const FactPolicy *fact_policy(const Fd__Event *event);
// Whose this very event is: never FACT_OF_PLOG_WRITER, and FACT_OF_PROCESS only if it names a process.
FactOwner fact_owner(const Fd__Event *event);
// What a standing event is the latest word on, among those of its node; NULL if it does not stand. Free with g_free.
char *fact_subject(const Fd__Event *event);
// The subject of another standing event that this one puts an end to, or NULL. Free with g_free.
char *fact_ended_subject(const Fd__Event *event);
// Whether `error` is of the sort that the process has got over when it logs `recovery` within that one's `reach_us`.
bool fact_withdraws(const Fd__Event *recovery, const Fd__Event *error);

// Bounds the events of one owner (see fact_owner) in one job. It starts as all zeros.
//
// Each kind has its own room, so no flood costs another kind anything. Past the room there is a reserve of half as
// much for the first few events of each minute, so that the beginning of a later failure is kept whichever file is
// read first, and another for the first fault of each code. Every stage applies the same rule: the agent to each
// writer of a file, and the aggregator and the engine to each owner.
typedef struct {
    uint32_t admitted[FACT_KINDS];
    uint32_t recounts;
    GHashTable *minutes, *codes; // what the reserves went to; NULL until they are needed
} FactCap;

void fact_cap_clear(FactCap *cap);
// For an event that the caller knows to be new: neither a duplicate nor a higher count of an earlier one.
bool fact_cap_admit(FactCap *cap, const Fd__Event *event);
// For a caller that does not remember events. One with a count is taken for a later copy, and those have their own
// room.
bool fact_cap_admit_any(FactCap *cap, const Fd__Event *event);
// Whether fact_cap_admit would refuse a new event of this kind, other than a fault, with this printed time.
bool fact_cap_is_full(const FactCap *cap, FactKind kind, int64_t wall_us);
