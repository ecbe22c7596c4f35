// What the files of this folder share.
#pragma once

#include "aggregator/live/fleet.h"

struct Fleet {
    Archive archive;
    GHashTable *jobs;       // &key -> FleetJob
    GHashTable *node_names; // name -> FleetNode
    GPtrArray *nodes;
    bool nodes_sorted;
    bool evidence_lost;
    int64_t tick_us;
    int64_t patient_until_us; // nobody counts as silent before this
};

static inline Filed fleet_number(const Fleet *fleet, const Fd__Event *event) {
    return (Filed){fleet->archive.next_number(fleet->archive.self), event};
}

void assessment_outdate(Assessment *assessment, int64_t now_us);

// presence.c: processes coming and going.

Presence *presence_of(FleetJob *job, FleetNode *node);
void presence_free(Presence *presence);
// Notes what an event says about its process, which is added if new. Returns whether the process began to live.
bool presence_track(Presence *presence, const Fd__Event *event, int64_t now_us);
void presence_close_process(Presence *presence, FleetProcess *process, int64_t now_us);
void presence_close(Presence *presence, int64_t now_us);
// Whether the limits leave room for the event.
bool presence_has_room(const Presence *presence, const Fd__Event *event);

// life.c: jobs coming and going.

// An id, a name or an owner as it is kept.
char *life_clean_name(const char *text);
// Gives the job a name and an owner, unless it has them. Returns whether it needs saving.
bool life_describe(FleetJob *job, const char *name, const char *owner);
FleetJob *life_begin(Fleet *fleet, const char *id, JobIdKind id_kind, int64_t now_us);
void life_free(FleetJob *job);
void life_save(Fleet *fleet, const FleetJob *job);
void life_file(Fleet *fleet, FleetJob *job, Filed filed, int64_t now_us);
void life_reopen(Fleet *fleet, FleetJob *job, int64_t now_us);
void life_end(Fleet *fleet, FleetJob *job, JobEnd end, int64_t now_us);
// Makes one job of two and returns it. The other is freed.
FleetJob *life_merge(Fleet *fleet, FleetJob *a, FleetJob *b, int64_t now_us);
// Ends the job if its time has come. Returns whether it should leave memory.
bool life_tick(Fleet *fleet, FleetJob *job, int64_t now_us);
// A job that ended in silence is kept this long, in case its nodes come back.
#define JOB_SILENT_LINGER_US (US_PER_S * 24 * 3600)

// losses.c

void losses_state_damage(Fleet *fleet, const Presence *presence, int64_t now_us);
// Counts an event past a limit. The report learns the count whenever it has doubled, so a flood files few gaps.
void losses_refuse(Fleet *fleet, Presence *presence, int64_t now_us);
// Gives the report the exact count.
void losses_state_refusals(Fleet *fleet, Presence *presence, int64_t now_us);
// Counts on from a stored gap.
void losses_recall(Presence *presence, const Fd__Event *event);

// node.c

FleetNode *node_new(Fleet *fleet, const NodeRecord *record);
void node_free(FleetNode *node);
// Returns whether the node should be forgotten.
bool node_tick(Fleet *fleet, FleetNode *node, int64_t now_us);
