// The nodes, and the jobs that are in memory. Only this folder changes them, and only inside a transaction. Time is an
// argument throughout.
#pragma once

#include "aggregator/live/engine.h"
#include "aggregator/live/job_progress.h"
#include "aggregator/live/rendezvous.h"
#include "aggregator/store/events.h"
#include "aggregator/store/nodes.h"
#include "aggregator/store/service.h"
#include "common/facts.h"

// The latest verdict on a job or on the idle devices of a node, and what decides when the next is made.
typedef struct {
    Verdict *latest;       // NULL before the first, and for a node with nothing wrong
    Engine *engine;        // NULL until a verdict is wanted; a node has one only while it gets a verdict
    bool has_stale_engine; // the stored events have changed under it, so the next verdict needs a new one
    bool outdated;         // something has happened since the last snapshot that may change it
    bool awaited;          // somebody waits for the next, so it needs no pause
    uint64_t number;       // of the latest, among all verdicts in the order of their starts
    int64_t outdated_us, made_us, cost_us;
    int64_t slow_check_us; // the monotonic time of the next search for reasons why the job is slow
} VerdictSlot;

static inline void verdict_outdate(VerdictSlot *slot, int64_t now_us) {
    slot->outdated = true;
    slot->outdated_us = now_us;
}

// Lets go of the verdict and the engine.
void verdict_slot_clear(VerdictSlot *slot);

typedef struct {
    JobRecord record;
    VerdictSlot verdict;
    JobProgress *progress;
    GHashTable *parts;            // FleetNode -> JobPart
    GHashTable *recorded_crashes; // attempt -> a digest of its crashes on record; may be NULL
    GArray *recorded_attempts;    // uint64_t: a digest of each as it is in the fleet's record; may be NULL
    Round *round;                 // may be NULL
    int wrong_attempt;            // the latest whose verdict is marked as wrong, or 0
    unsigned processes;
    unsigned open;         // processes not known to be gone
    unsigned live;         // those of them whose exit an agent will report
    bool watched;          // an agent reported the start of some process
    bool replayed;         // it is made of collected logs
    bool is_damaged;       // some of its stored events could not be read, and losses.c has yet to deal with that
    bool has_lost_node;    // it has a gap for a node that lost its spool, and may have run its missing ranks
    int64_t world_size;    // by the latest start that gives one; 0 if unknown
    int64_t last_start_us; // the time of its latest start
    int64_t event_us;      // when one of its processes last sent anything
    int64_t exit_us;       // when the latest exit arrived
    int64_t last_exit_us;  // the time that it gave
    int64_t used_us;
} FleetJob;

// A node's latest.
typedef struct {
    bool is_on;
    int64_t from_us, until_us; // 0 if it has had none
    char *note;
} Maintenance;

typedef struct {
    NodeRecord record;
    VerdictSlot verdict;
    GPtrArray *parts;       // JobPart
    GHashTable *state;      // see node_state.h
    int64_t expiry_us;      // when the first event of its state lapses; 0 if none does
    bool heard;             // since the aggregator started
    int64_t heard_since_us; // without falling silent
    int64_t boot_us;        // the fleet's, when its clock offset last changed
    int clock_readings;     // since it was loaded, up to two
    bool takes_checks;      // by its latest batch
    bool is_damaged;        // as for a job
    int64_t spool_lost_us;  // when its agent last came with a new spool, in place of another; or 0
    bool lacks_starts;      // we have lost events of it, and its agent cannot send them again
    GPtrArray *records;     // DeviceRecord: of the cards that are in it now, and of the server, where there is one
    Maintenance maintenance;
    uint64_t recorded_findings; // a digest of those on its idle devices, as they are in the fleet's record
} FleetNode;

typedef struct {
    char *key;
    int device;    // -1 if unknown
    uint32_t boot; // see ProcessStart; 0 if unknown
    bool is_rank;  // by its launcher
    bool live, gone;
    int64_t exit_us;   // by its own event; 0 if there was none
    int64_t latest_us; // of its events
    int64_t gone_us;   // when we learnt that it is gone
    FactCap cap;
} FleetProcess;

static inline bool fleet_process_is_rank(const FleetProcess *process) {
    return process->is_rank || process->device >= 0;
}

// A job's part on one node.
typedef struct {
    FleetJob *job;
    FleetNode *node;
    GHashTable *processes; // key -> FleetProcess
    unsigned open;
    int64_t left_us;                  // when `open` fell to 0
    int64_t forgotten_until_us;       // the latest exit of a process that is no longer in `processes`
    bool has_begun;                   // some event has named the job on this node
    bool lacks_node_state;            // it has opened, and the job has not run since
    FactCap cap;                      // on the events that are no process's
    uint64_t refused, refused_stated; // events past a limit, and how many of them the report has
} JobPart;

typedef struct {
    Store *store;
    GHashTable *jobs;       // &key -> FleetJob
    GHashTable *node_names; // name -> FleetNode
    GPtrArray *nodes;
    bool nodes_sorted;
    GHashTable *checks; // see node_check.h; NULL while there is none
    int64_t tick_us;
    int64_t boot_us;          // our real time less our monotonic time, which changes when our clock is stepped
    int64_t spool_lost_us;    // the latest of any node
    int64_t last_request;     // the id of the latest to any agent
    int64_t waiting_until_us; // nobody counts as silent before this
    bool has_new_failures;    // since the devices that are not in service were last judged
} Fleet;

static inline StoredEvent fleet_number(const Fleet *fleet, const Fd__Event *event) {
    return (StoredEvent){store_next_number(fleet->store), event};
}

// We have not been listening. Gives the agents time to come back before any counts as silent.
void fleet_wait_for_agents(Fleet *fleet, int64_t now_us);

// The engine for the job's next verdict. Call it while the state is settled.
Engine *fleet_job_engine(FleetJob *job);

// NULL for a job that has left memory.
FleetJob *fleet_peek_job(const Fleet *fleet, int64_t key);
FleetNode *fleet_find_node(const Fleet *fleet, const char *name);
// FleetNode, in natural order of their names.
GPtrArray *fleet_nodes(Fleet *fleet);
// The job that runs on a device (-1: anywhere on the node), or NULL.
const FleetJob *fleet_device_job(const FleetNode *node, int device);
// "reporting", "silent", "replayed", or "awaited" for one not heard since the aggregator started.
const char *fleet_node_status(const FleetNode *node);
