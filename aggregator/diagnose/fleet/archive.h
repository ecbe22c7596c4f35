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
    int64_t uid; // of its first process; -1 if unknown
    int64_t started_us, ended_us;
    JobEnd end;
    // Processes first seen up to this serial count as gone, whether or not they exited.
    int64_t closed_serial;
    // It has ended, and has evidence that its stored report lacks.
    bool stale;
} JobRecord;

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
    // Moves events and names, and forgets `from`.
    void (*merge_jobs)(void *self, int64_t from, int64_t into);
    // Keys (int64_t) of jobs that run, are stale, ended after `ended_us`, or fell silent after `silent_us`.
    GArray *(*recent_jobs)(void *self, int64_t ended_us, int64_t silent_us);

    void (*save_node)(void *self, const NodeRecord *node);
    void (*forget_node)(void *self, int64_t key);
    GArray *(*load_nodes)(void *self); // NodeRecord
} Archive;
