// What the fleet remembers beyond its own memory. The store implements it, and reports failures when it commits.
#pragma once

#include <stdbool.h>

#include "common/event.h"

// The numbers of these two enums are stored.

// Where a job's id came from, in rising order of authority.
typedef enum {
    JOB_ID_PROCESS = 0,      // made up for a process that has not met a peer yet
    JOB_ID_COMMUNICATOR = 1, // shared by processes that have no id in their environment
    JOB_ID_GIVEN = 2,
} JobIdKind;

typedef enum {
    JOB_RUNNING = 0,
    JOB_EXITED = 1,    // all its processes are gone
    JOB_SILENT = 2,    // its remaining nodes stayed silent
    JOB_COMMANDED = 3, // fdctl job end
    JOB_REPLAYED = 4,
    JOB_QUIET = 5, // no agent watches its processes, and their logs have stopped
} JobEnd;

typedef struct {
    int64_t key;
    char *id;
    JobIdKind id_kind;
    int64_t uid;        // of its first process; -1 if unknown
    char *name, *owner; // as its first process to have them said; else empty
    // The id that it shares with other runs (runs.h), and its number among them, from 1; else empty and 0.
    char *rendezvous;
    int run;
    int64_t started_us, ended_us;
    JobEnd end;
    // Processes first seen up to this serial count as gone, whether or not they exited.
    int64_t closed_serial;
    // It has ended, and has evidence that its stored report lacks.
    bool stale;
} JobRecord;

static inline void job_record_clear(JobRecord *job) {
    g_free(job->id);
    g_free(job->name);
    g_free(job->owner);
    g_free(job->rendezvous);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(JobRecord, job_record_clear)

// What joins a rendezvous and the number of a run in that run's id.
#define RUN_MARK "~"

typedef struct {
    int64_t key;
    char *name;
    char *agent_version;
    int64_t heard_us;        // 0 for a node known from replays alone
    int64_t clock_offset_us; // added to the times of its events
    bool silent;
} NodeRecord;

// An event with its place in the order of arrival. Copies filed under several keys share the serial.
typedef struct {
    int64_t serial;
    const Fd__Event *event;
} Filed;

typedef void (*FiledFn)(Filed filed, void *user);

// Records passed to the archive are borrowed. Strings in records that it hands out become the receiver's.
typedef struct {
    void *self;
    // A number never given before, for a serial or a key.
    int64_t (*next_number)(void *self);

    // Events are filed under the key of a job or of a node. Filing one twice under a key changes nothing.
    void (*file)(void *self, int64_t key, Filed filed);
    void (*unfile)(void *self, int64_t key, int64_t serial);
    // In order of arrival, but measurements last.
    void (*each_event)(void *self, int64_t key, FiledFn visit, void *user);

    void (*save_job)(void *self, const JobRecord *job);
    bool (*load_job)(void *self, int64_t key, JobRecord *job);
    // A job is found by each name that it was given; 0 if there is none.
    void (*name_job)(void *self, int64_t key, const char *name);
    int64_t (*find_job)(void *self, const char *name);
    // The key of the last run of a rendezvous; 0 if there is none.
    int64_t (*latest_run)(void *self, const char *rendezvous);
    // Keys (int64_t) of its latest few runs that were not known to be over at a time.
    GArray *(*runs_since)(void *self, const char *rendezvous, int64_t time_us);
    // Moves events and names, and forgets `from`.
    void (*merge_jobs)(void *self, int64_t from, int64_t into);
    // Keys (int64_t) of jobs that run, are stale, ended after `ended_us`, or fell silent after `silent_us`.
    GArray *(*recent_jobs)(void *self, int64_t ended_us, int64_t silent_us);

    void (*save_node)(void *self, const NodeRecord *node);
    void (*forget_node)(void *self, int64_t key);
    GArray *(*load_nodes)(void *self); // NodeRecord
} Archive;
