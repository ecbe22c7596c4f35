// Everything heard about a job, filed by node and process. Strings in its events, but for `text`, are interned:
// compare pointers.
#pragma once

#include <stdbool.h>

#include "aggregator/diagnose/events/pool.h"
#include "common/order.h"

// Events in the order of their times; an event without a time comes last.
typedef struct {
    GPtrArray *events;
    bool changed; // since it was last put in order
    unsigned dropped;
} Ledger;

typedef struct {
    const char *name;
    Ledger ledger;         // facts about the node, and faults from any log but plog
    GHashTable *processes; // key -> Process
    unsigned order;        // among the nodes, by name
    // How far its clock runs ahead of the job's, as estimated for the job being diagnosed.
    int64_t skew_us;
    bool skew_known;
} Node;

typedef struct {
    Node *node;
    const char *key;
    Ledger ledger;
    GPtrArray *runs; // ProcessRun
} Process;

typedef struct {
    Pool *pool;
    GPtrArray *nodes;
    GPtrArray *processes;
    Ledger rank_table; // Member events, once for all nodes
    bool is_inference;

    GHashTable *nodes_by_name;
    GHashTable *facts;    // by digest
    GHashTable *contents; // the digest of a fact alone -> its copy
    GByteArray *packed;
    bool has_new_node;
} JobEvents;

JobEvents *job_events_new(void);
void job_events_free(JobEvents *events);

// Returns false for a duplicate, and for what is not kept.
bool job_events_add(JobEvents *events, const Fd__Event *event);
// Counts a node as part of the job. NULL past LIMIT_NODES.
Node *job_events_node(JobEvents *events, const char *name);

// Puts what has changed in order, and brings the runs of changed processes up to date.
void job_events_settle(JobEvents *events);

// A time on the node's clock as one on the job's; 0 stays "unknown".
static inline int64_t node_time(const Node *node, int64_t time_us) {
    return time_us ? time_us - node->skew_us : 0;
}
