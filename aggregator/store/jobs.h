// The jobs on record, and the names that lead to them.
#pragma once

#include "aggregator/store/store.h"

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
    // The id that it shares with other runs (live/rendezvous.h), and its number among them, from 1; else empty and 0.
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

// Whether a report on `job`, which goes to its user, may name a job of this uid and owner. The pods of several
// namespaces may have one uid. A job without a user is shown only to those who see all.
static inline bool job_record_may_name(const JobRecord *job, int64_t uid, const char *owner) {
    return job->uid < 0 || (job->uid == uid && g_str_equal(job->owner, owner));
}

// What joins a rendezvous and the number of a run in that run's id.
#define RUN_MARK "~"
// What follows an id that is another user's, in the id that a job gets instead.
#define USER_MARK "@uid"
static inline void job_id_append_user(GString *id, int64_t uid) {
    g_string_append_printf(id, USER_MARK "%" G_GINT64_FORMAT, uid);
}

void store_save_job(Store *store, const JobRecord *job);
// The caller clears `job`.
bool store_load_job(Store *store, int64_t key, JobRecord *job);
// -1 if there is no such job, or its user is unknown.
int64_t store_job_uid(Store *store, int64_t key);
// Moves events and names, and deletes `from`.
void store_merge_jobs(Store *store, int64_t from, int64_t into);

// A job is found by each name that it was given. These return its key; 0 if there is none.
void store_name_job(Store *store, int64_t key, const char *name);
int64_t store_find_job(Store *store, const char *name);
int64_t store_latest_run(Store *store, const char *rendezvous);
// Of several runs with the id, the latest.
int64_t store_find_latest_job(Store *store, const char *id);

// Keys (int64_t) of the latest few runs of a rendezvous that were not known to be over at a time.
GArray *store_runs_since(Store *store, const char *rendezvous, int64_t time_us);
// Keys (int64_t) of jobs that run, are stale, ended after `ended_us`, or fell silent after `silent_us`.
GArray *store_recent_jobs(Store *store, int64_t ended_us, int64_t silent_us);

typedef struct {
    int64_t before; // only keys below this
    int64_t limit;
    bool running, ended;        // which to include
    const char *text;           // NULL, or a part of its id, name, owner or terms (reports.h), in either case
    const char *blamed;         // NULL, or a node of which it blamed some part
    int64_t device;             // with `blamed`: -1, or the device that it blamed, alone or with the whole server
    const char *name;           // NULL, or its whole name
    int64_t from;               // only keys from this on
    const char *user;           // NULL, or its owner or its uid
    const char *node;           // NULL, or one that some attempt ran on
    int64_t since_us, until_us; // it ran at some time between these; either may be 0
    bool failed;                // only if some attempt did
    const char *verdict;        // NULL, or that of its latest attempt
    int64_t only_uid;           // 0, or its uid
} JobQuery;

// Newest first, each with an id that leads to no other run. `outline` is empty before the first verdict.
typedef void (*JobFn)(const JobRecord *job, const char *outline, void *user);
void store_list_jobs(Store *store, const JobQuery *query, JobFn visit, void *user);
// Visits nothing if the job has been merged or pruned.
void store_list_job(Store *store, int64_t key, JobFn visit, void *user);

// Each job that blamed a device of the node (-1: the whole server), newest first.
typedef void (*BlameFn)(int device, const char *job_id, void *user);
void store_list_blames(Store *store, const char *node, BlameFn visit, void *user);

typedef struct {
    int64_t age_us; // ended jobs are kept this long
    int64_t bytes;  // past this size the oldest ended jobs go early
} Retention;

// Keeps the database from growing for ever, in small steps, so that ingest never waits long. Spares the jobs in
// `in_use` (a table keyed by &key). Returns whether more is left.
bool store_prune(Store *store, const Retention *retention, GHashTable *in_use, int64_t now_us);
