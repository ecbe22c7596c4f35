// The folders that the node's processes log under. Each is watched while it has users, and need not exist yet.
#pragma once

#include "agent/collect/logs/shared_storage.h"
#include "agent/collect/storage/deadline.h"

typedef struct LogRoots LogRoots;

// A path in a rootfs. Several may lead to one folder.
typedef struct {
    LogRoots *roots;
    char *key;
    Rootfs *rootfs;
    char *path;
    PathKind kind;
    unsigned users;
    int fd; // -1 while the folder is missing
    struct stat status;
    bool wanted;           // it passes `only_under`
    LogTree *tree;         // NULL while it is missing or of no interest
    SharedStorage *shared; // NULL on a local disk
    Stall stall;
} LogRoot;

// Called whenever a file in a root is listed or changes.
typedef void (*RootFileFn)(const LogRoot *root, const LogFile *file, void *user);

// `only_under` may be NULL. Otherwise those folders are always watched, and plog roots outside them never. Borrows it.
LogRoots *log_roots_new(uv_loop_t *loop, GStrv only_under, RootFileFn found, void *user);
void log_roots_free(LogRoots *roots);
// Looks for roots, folders and files that came without a change event.
void log_roots_poll(LogRoots *roots);
bool log_roots_any_stalled(const LogRoots *roots);

// NULL if the process has no such path.
LogRoot *log_roots_acquire(LogRoots *roots, const HostProcess *process, PathKind kind);
// Either may be NULL.
void log_root_release(LogRoot *root, const HostProcess *process);
void log_root_poll(LogRoot *root);

// Watches a candidate for a few seconds, in case it is the root of some process. `is_new` says that the process may
// have written there before it was known.
void log_roots_try(LogRoots *roots, Rootfs *rootfs, const char *path, bool is_new);
bool log_roots_candidates_are_listing(const LogRoots *roots);
