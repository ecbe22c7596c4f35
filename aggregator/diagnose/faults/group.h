// The hits of one fault code, and how the codes of a job bear on each other.
#pragma once

#include "aggregator/diagnose/faults/hit.h"

// How likely a fault is to be the cause, by its nature alone. The likeliest comes first.
typedef enum {
    TIER_HARDWARE, // the device's or the host's own log says that the device or its port failed
    TIER_CAUSE,
    TIER_NETWORK,
    TIER_SYMPTOM, // a wait, or an error that nothing explains: whichever came first
    TIER_ECHO,
    TIER_BARE_ECHO, // an error number or a traceback beside a line that says more
    TIER_WARNING,
} Tier;

typedef struct FaultGroup FaultGroup;
struct FaultGroup {
    const char *code;
    GPtrArray *hits;        // FaultHit: the most telling one at each place, the most telling of all first
    GHashTable *counts;     // place name -> lines seen there
    GHashTable *repeats;    // place name -> its next hits (FaultHit), if it has more than one
    GHashTable *nodes;      // the nodes of those places
    GHashTable *attributes; // of the first hit; may be NULL
    Tier tier;
    bool at_culprit;
    bool distant; // far in time from all that the job itself logged

    GPtrArray *effects; // FaultGroup
    bool caused;        // by a fault that is at least as likely a cause
    bool behind_finding;
    // The longest chain from here, as its length and its next link.
    unsigned chain_length;
    FaultGroup *next;
};

// The groups (FaultGroup) of the hits, which they borrow. `culprits` is a set of place names.
GPtrArray *fault_groups_new(const GArray *hits, GHashTable *culprits);

// Fills in effects, chains and the flags that follow from them. Groups must come likeliest cause first.
void fault_groups_link(GPtrArray *groups, const Catalog *catalog, const Report *report);

// A new table of a hit's attributes that owns its strings, or NULL if there are none.
GHashTable *fault_hit_attributes(const FaultHit *hit);

static inline const FaultHit *fault_group_first(const FaultGroup *group) {
    return group->hits->pdata[0];
}
