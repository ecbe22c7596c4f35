// Who waits for whom.
//
// A vertex is a device or a group: the members that wait together in one stage of one communicator. A wait for the
// whole communicator is one edge to its group, and the group has one edge to each member that stayed away.
//
// Each rank keeps its own edges and its places in groups, which change only with its own events. For a verdict they are
// numbered and set side by side, in the order of the ranks, so that the order of arrival leaves no trace.
#pragma once

#include "aggregator/diagnose/attempt/attempt.h"

typedef enum { STAGE_NEGOTIATION, STAGE_LINK, STAGE_EXECUTION } Stage;

// A member's first wait in a group.
typedef struct {
    Device *device;
    const WaitBlock *block;
    int64_t time_us, timeout_us;
} Waiter;

typedef struct WaitGroup {
    Comm *comm;
    Stage stage;
    GHashTable *present; // the devices that wait in it
    // The rest is set for each verdict.
    unsigned index;        // among the groups
    GArray *waiters;       // Waiter
    bool awaited;          // some wait is for the group as a whole
    bool names_peers;      // some wait names a member
    bool has_missing_list; // the root said who was missing
    unsigned absent;       // known members that stayed away
    unsigned unknown;      // members of whom there is no log
} WaitGroup;

typedef struct {
    unsigned from, to;
    const WaitBlock *block; // NULL on the way out of a group
    const Comm *comm;       // may be NULL
    // The target is the only one who can have been meant, and would have given up first had it been waiting too.
    bool singles_out;
} Edge;

typedef struct WaitGraph {
    unsigned device_count; // vertices below this are devices, by index; the groups follow
    unsigned vertex_count;
    GPtrArray *wait_groups;
    GArray *edges;          // Edge, grouped by `from` and otherwise in the order printed
    unsigned *first_edge;   // for each vertex, and one more
    GHashTable *all_groups; // Comm -> its groups by Stage, empty or not
} WaitGraph;

WaitGraph *waitgraph_new(Pool *pool);
// Reads the waits on the devices that have changed, and returns for how many ranks that was.
unsigned waitgraph_update(Attempt *attempt);

// NULL if the vertex is of the other kind.
Device *waitgraph_device(const Attempt *attempt, unsigned vertex);
WaitGroup *waitgraph_group(const Attempt *attempt, unsigned vertex);

#define EACH_EDGE(edge, graph, vertex)                                                                                 \
    for (const Edge *edge = (const Edge *)(void *)(graph)->edges->data + (graph)->first_edge[vertex];                  \
         edge < (const Edge *)(void *)(graph)->edges->data + (graph)->first_edge[(vertex) + 1]; edge++)

// The operator's name in a tag, such as AllReduce. A graph-mode tag has no communicator in it and stands whole.
Span operator_of(const char *tag, const Comm *comm);

// Whether it is a send or a receive, which involves two members and not the whole communicator.
bool wait_is_pairwise(const Fd__Wait *wait);
