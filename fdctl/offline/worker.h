// A server whose collected logs are read.
#pragma once

#include "agent/parse/collected/collected.h"
#include "fdctl/offline/input_file.h"

typedef enum { WORKER_HOST, WORKER_BMC, WORKER_SWITCH } WorkerRole;

typedef struct {
    char *name;   // as reports show it
    char *folder; // NULL if only source flags named its files
    WorkerRole role;
    GPtrArray *files;     // InputFile, borrowed
    Collected *collected; // set by worker_collect
    size_t log_count;     // the same
    GHashTable *settings; // those of the whole server, by name; filled by workers_read
} Worker;

// An array that owns its workers.
GPtrArray *worker_array_new(void);
// Appends a worker that has no files yet.
Worker *worker_add(GPtrArray *workers, const char *name, const char *folder);

// Makes `collected` from the files that the worker has now.
void worker_collect(Worker *worker, const CollectedOptions *options);

// Such as worker-3 or node12.
bool worker_is_usual_name(const char *name);
// Workers of one name are named after their outermost folders, or numbered, so that no two servers merge.
void workers_make_names_unique(const GPtrArray *workers);

// Collects every worker. Fails, saying why, unless some worker has logs, be they unreadable.
bool workers_collect(const GPtrArray *workers, const CollectedOptions *options, const char *place, GError **error);
