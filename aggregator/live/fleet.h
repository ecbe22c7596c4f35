// All nodes and the jobs on them: which job an event belongs to, when a job ends, when a node is silent.
// Pure: time is an argument, and whatever outlives memory goes through the Archive.
// The structs are for reading. Only an Assessment is written from outside this folder.
#pragma once

#include "aggregator/diagnose/job.h"
#include "aggregator/live/archive.h"
#include "common/walltime.h"

// An agent whose connection was lost needs 19 s: a heartbeat's pause, its deadline and a back-off.
#define NODE_SILENT_AFTER_US (20 * US_PER_S)
// A job ends once each node that still runs it has not been heard for this long.
#define JOB_SILENT_AFTER_US (35 * US_PER_S)
// After the last exit, for the kernel's message about it.
#define JOB_SETTLE_US US_PER_S
#define JOB_QUIET_AFTER_US (30 * US_PER_S)
// An ended job stays in memory this long after its last use.
#define JOB_LINGER_US (120 * US_PER_S)

typedef struct Fleet Fleet;

// The latest verdict on a job or on the idle devices of a node.
typedef struct {
    bool outdated; // set by the fleet when the verdict may have changed
    int64_t outdated_us;
    Report *report;          // NULL before the first
    char *json, *brief_json; // of `report`; NULL until someone asks
    int64_t made_us, cost_us;
} Assessment;

// Frees the report and its JSON.
void assessment_clear(Assessment *assessment);

typedef struct {
    JobRecord record;
    Assessment assessment;
    GHashTable *presences; // FleetNode -> Presence
    Job *engine;           // NULL until a verdict is wanted
    struct Round *round;   // see runs.h; may be NULL
    unsigned processes;
    unsigned open;        // processes not known to be gone
    unsigned live;        // those of them whose exit an agent will report
    bool watched;         // an agent reported the start of some process
    bool replayed;        // it is made of collected logs
    int64_t event_us;     // when one of its processes last sent anything
    int64_t exit_us;      // when the latest exit arrived
    int64_t last_exit_us; // the time that it gave
    int64_t used_us;
} FleetJob;

typedef struct {
    char *key;
    int device; // -1 if unknown
    bool live, gone;
    int64_t exit_us;
    unsigned distinct, extras; // events kept
} FleetProcess;

typedef struct {
    NodeRecord record;
    Assessment assessment;
    GPtrArray *presences; // Presence
    GHashTable *standing; // see standing.h
    int64_t expiry_us;    // when the first standing event lapses; 0 if none does
    bool heard;           // since the aggregator started
} FleetNode;

// A job's part on one node.
typedef struct {
    FleetJob *job;
    FleetNode *node;
    GHashTable *processes; // key -> FleetProcess
    unsigned open;
    int64_t left_us;                  // when `open` fell to 0
    unsigned reports;                 // faults and gaps of the node that the job was given
    uint64_t refused, refused_stated; // events past a limit, and how many of them the report has
} Presence;

// Loads the nodes, and rebuilds the jobs that have not ended. With `evidence_lost`, the archive is the replacement of
// a damaged one, and jobs that were under way are told so.
Fleet *fleet_new(const Archive *archive, bool evidence_lost, int64_t now_us);
void fleet_free(Fleet *fleet);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Fleet, fleet_free)

// Call several times a second. Notices silence, ends jobs and lets ended ones go.
void fleet_tick(Fleet *fleet, int64_t now_us);

// We have not been listening. Gives the agents time to come back before any counts as silent.
void fleet_be_patient(Fleet *fleet, int64_t now_us);

// The node of that name, added if new; NULL past LIMIT_NODES.
FleetNode *fleet_admit_node(Fleet *fleet, const char *name);
// Its agent is alive.
void fleet_hear(Fleet *fleet, FleetNode *node, const char *agent_version, int64_t now_us);
// The node's clock is `offset_us` behind ours, give or take `error_us`.
void fleet_measure_clock(Fleet *fleet, FleetNode *node, int64_t offset_us, int64_t error_us);
// An event's time on our clock; 0 if it has none, or one that makes no sense.
int64_t fleet_corrected_time(int64_t time_us, int64_t offset_us);
void fleet_add(Fleet *fleet, FleetNode *node, const Fd__Event *event, int64_t now_us);

// Collected logs of a finished job. fleet_end_replay closes the node's part and returns the job.
void fleet_replay(Fleet *fleet, FleetNode *node, const char *job_id, const Fd__Event *event, int64_t now_us);
FleetJob *fleet_end_replay(Fleet *fleet, FleetNode *node, const char *job_id, int64_t now_us);

// By id, by an earlier id or by key; brings an ended job back into memory. NULL if unknown.
FleetJob *fleet_find_job(Fleet *fleet, const char *id, int64_t now_us);
FleetJob *fleet_recall_job(Fleet *fleet, int64_t key, int64_t now_us);
// Without loading anything: NULL for a job that has left memory.
FleetJob *fleet_peek_job(const Fleet *fleet, int64_t key);
// Ends a job whatever its processes do. One that starts afterwards opens it again.
void fleet_end_job(Fleet *fleet, FleetJob *job, int64_t now_us);
// The ended job's report now covers all its evidence.
void fleet_mark_reported(Fleet *fleet, FleetJob *job);

// The engine, holding all events of the job.
Job *fleet_engine(Fleet *fleet, FleetJob *job);
// A new engine with what stands on the node's idle devices; NULL if nothing is wrong with them.
Job *fleet_idle_engine(const FleetNode *node);
// The job that runs on a device (-1: anywhere on the node), or NULL.
const FleetJob *fleet_device_job(const FleetNode *node, int device);

GHashTable *fleet_jobs(const Fleet *fleet); // values are FleetJob: those in memory
GPtrArray *fleet_nodes(Fleet *fleet);
unsigned fleet_node_count(const Fleet *fleet); // FleetNode, in natural order of their names
FleetNode *fleet_find_node(const Fleet *fleet, const char *name);

// "reporting", "silent", "replayed", or "awaited" for one not heard since the aggregator started.
const char *fleet_node_state(const FleetNode *node);
