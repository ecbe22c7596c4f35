// A server whose collected logs are read.
#pragma once

#include "agent/parse/collected/collected.h"
#include "fdctl/offline/input_file.h"

typedef enum { WORKER_HOST, WORKER_BMC, WORKER_SWITCH } WorkerRole;

typedef struct {
    char *name;     // as reports show it
    char *own_name; // the same, before it was made unique
    char *folder;   // NULL if only source flags named its files
    WorkerRole role;
    GPtrArray *files;           // InputFile, borrowed
    Collected *collected;       // set by worker_collect
    size_t log_count;           // the same
    GHashTable *settings;       // those of the whole server, by name; filled by workers_read
    int job_size;               // the same: that of its largest communicator
    GHashTable *ranks;          // the same: its ranks in that, each plus one
    GHashTable *mixed_consoles; // the same: the paths of those whose CANN lines are of several servers, and left out
} Worker;

// An array that owns its workers.
GPtrArray *worker_array_new(void);
// Appends a worker that has no files yet.
Worker *worker_add(GPtrArray *workers, const char *name, const char *folder);

// Makes `collected` from the files that the worker has now.
void worker_collect(Worker *worker, const CollectedOptions *options);

// Such as worker-3, node12, job-master-0 or 10.0.0.7.
bool worker_is_usual_name(const char *name);
// Workers of one name are named after their folders and the folders above, or numbered, so that no two servers merge.
void workers_make_names_unique(const GPtrArray *workers);

// Collects every worker. Fails, saying why, unless some worker has logs, be they unreadable.
bool workers_collect(const GPtrArray *workers, const CollectedOptions *options, const char *place, GError **error);
