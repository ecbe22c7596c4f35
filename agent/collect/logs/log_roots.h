// The log roots of the node's processes, and which process wrote each file in them.
//
// A file belongs to the process that has its pid and its user, logs under its root, and started before the file last
// changed. That leaves out the logs of dead processes, so history raises nothing. A process that has no files
// under its root has set another for itself, and gets the one in which a plog with its pid turns up.
#pragma once

#include "agent/collect/logs/log_tree.h"
#include "agent/collect/process/process.h"
#include "agent/collect/storage/deadline.h"

typedef struct LogRoots LogRoots;

typedef struct {
    const LogFile *file;
    Process *process;
    Place place; // of its root
    // Why the file may be another's after all, in which case it must not be read; else NULL.
    const char *doubt;
} OwnedFile;

typedef struct {
    // Whenever such a file is listed or changes.
    void (*found)(const OwnedFile *owned, void *user);
    // This node has just written errors to a file whose process never became known.
    void (*unclaimed)(const char *path, void *user);
    void *user;
} RootHooks;

// With `only_under`, processes whose plog root is in none of those folders are ignored. Borrows the list.
LogRoots *log_roots_new(uv_loop_t *loop, GStrv only_under, const RootHooks *hooks);
void log_roots_free(LogRoots *roots);

// Watches a process's roots, which need not exist yet, until it has left as often as it joined.
void log_roots_join(LogRoots *roots, Process *process);
void log_roots_leave(LogRoots *roots, const Process *process);
unsigned log_roots_count_joins(const LogRoots *roots, const Process *process);
// Watches the roots that a process has now, in place of those that it joined with.
void log_roots_update(LogRoots *roots, const Process *process);
// Whether a process that has joined passes `only_under`.
bool log_roots_take(const LogRoots *roots, const Process *process);

// Watches a folder for a few seconds, in case it is the root of some process of that view. `is_new` says that the
// process may have written there before it was known.
void log_roots_try(LogRoots *roots, View *view, const char *path, bool is_new);
bool log_roots_trials_are_listing(const LogRoots *roots);
// Whether a file of a process that has joined was found.
bool log_roots_have_files(const LogRoots *roots, const Process *process);
// Has the files of a process that has joined reported again.
void log_roots_review(LogRoots *roots, const Process *process);

// A fork may write into files with its parent's pid (CANN 8.5), so the parent stays joined for as long as it does.
bool log_roots_has_forked(const LogRoots *roots, const Process *process);
bool log_roots_has_running_fork(const LogRoots *roots, const Process *process);
// The fork of that process and user which has that pid in its own namespace, or NULL.
Process *log_roots_find_fork(const LogRoots *roots, const Process *process, int pid);

// Looks for roots, folders and files that came without a change event.
void log_roots_poll(LogRoots *roots);
void log_roots_poll_process(LogRoots *roots, const Process *process);
// Of the process's roots, the one that has gone longest without an answer, and its place; NULL if all answer.
const Stall *log_roots_stall(const LogRoots *roots, const Process *process, Place *place);
// The processes (not owned) that pass `only_under` and have a root in a lasting stall.
GPtrArray *log_roots_list_stalled(const LogRoots *roots);
// Whether more files of this process may be about to be found.
bool log_roots_are_listing(const LogRoots *roots, const Process *process);
