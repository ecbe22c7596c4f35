// Everything heard about a job, filed by node and process. Strings in its events, but for `text`, are interned:
// compare pointers.
#pragma once

#include "aggregator/diagnose/events/process_run.h"
#include "common/order.h"
#include "common/pool.h"

typedef struct {
    Pool *pool;           // holds the events
    GPtrArray *nodes;     // JobNode; by name, once settled
    GPtrArray *processes; // JobProcess
    unsigned exited;      // of those
    EventList rank_table; // Member events, once for all nodes
    bool is_inference;

    // Set by a change that may move a run to another attempt, device or communicator, or a node's clock. Whoever acts
    // on it clears it, and notes the earliest kind of wait that the clocks were then estimated with.
    bool topology_changed;
    Fd__Wait__Kind earliest_wait;
    // As in EventList, but on the job's clock, for what an attempt reads of any node: the rank table, and the addresses
    // and links of an inference service.
    int64_t shared_changed_us;

    // Events before this bear on an attempt that has been evicted; 0 if none has.
    int64_t eviction_horizon_us;
    bool has_late_event;      // one such has come
    GHashTable *late_digests; // of all that have

    GHashTable *nodes_by_name;
    GHashTable *by_digest;
    GHashTable *facts; // the digest of a fact alone -> its copy
    GPtrArray *changed_processes;
    GByteArray *packed;
} JobEvents;

JobEvents *job_events_new(void);
void job_events_free(JobEvents *events);

// Returns false for a duplicate, and for what is not kept.
bool job_events_add(JobEvents *events, const Fd__Event *event);
// Puts what has changed in order, reads the runs of changed processes again, and sets `has_changed` on those that
// differ.
void job_events_settle(JobEvents *events);

// Frees the processes whose runs have all been evicted, and the console lines from before `until_us`. The other events
// of a node stay, since later attempts inherit its settings, port states and faults. Every event moves, so no attempt
// may be laid out.
void job_events_shrink(JobEvents *events, int64_t until_us);

// JobNode -> the name of its inference instance, in a new table.
GHashTable *job_events_instances(const JobEvents *events);
