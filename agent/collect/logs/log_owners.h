// Which of the node's processes wrote each file in their log roots.
//
// A file belongs to the process that has its pid and its user, logs under its root, and started before the file last
// changed. That leaves out the logs of dead processes, so old logs raise nothing. A process that has no files
// under its root has set another for itself, and gets the one in which a plog with its pid turns up.
#pragma once

#include "agent/collect/logs/log_roots.h"

typedef struct LogOwners LogOwners;

typedef struct {
    const LogFile *file;
    HostProcess *process;
    PathKind kind; // of its root
    // Why the file may be another's after all, in which case it must not be read; else NULL.
    const char *ambiguity;
} OwnedFile;

typedef struct {
    // Whenever such a file is listed or changes.
    void (*found)(const OwnedFile *owned, void *user);
    // This node has just written errors to a file whose process never became known.
    void (*unowned)(const char *path, void *user);
    void *user;
} LogOwnerHooks;

// With `only_under`, processes whose plog root is in none of those folders are ignored. Borrows the list.
LogOwners *log_owners_new(uv_loop_t *loop, GStrv only_under, const LogOwnerHooks *hooks);
void log_owners_free(LogOwners *owners);
LogRoots *log_owners_roots(const LogOwners *owners);

// Watches a process's roots, which need not exist yet, until it has been removed as often as it was added.
// The functions below take only such a process.
void log_owners_add(LogOwners *owners, HostProcess *process);
void log_owners_remove(LogOwners *owners, const HostProcess *process);
unsigned log_owners_count_adds(const LogOwners *owners, const HostProcess *process);
// Watches the roots that a process has now, in place of those that it was added with.
void log_owners_update(LogOwners *owners, const HostProcess *process);
// Whether the process passes `only_under`.
bool log_owners_pass_filter(const LogOwners *owners, const HostProcess *process);

// Whether any file of the process has been found.
bool log_owners_have_files(const LogOwners *owners, const HostProcess *process);
// Reports the process's files again.
void log_owners_relist(LogOwners *owners, const HostProcess *process);

// A fork may write into files with its parent's pid (CANN 8.5), so the parent is kept for as long as the fork is.
bool log_owners_has_forked(const LogOwners *owners, const HostProcess *process);
bool log_owners_has_running_fork(const LogOwners *owners, const HostProcess *process);
// The fork of that process and user which has that pid in its own namespace, or NULL.
HostProcess *log_owners_find_fork(const LogOwners *owners, const HostProcess *process, int pid);

// Looks for roots, folders and files that came without a change event.
void log_owners_poll(LogOwners *owners);
void log_owners_poll_process(LogOwners *owners, const HostProcess *process);
// Of the process's roots, the one that has gone longest without an answer; NULL if all answer.
const LogRoot *log_owners_stalled_root(const LogOwners *owners, const HostProcess *process);
// The processes (not owned) that pass `only_under` and have a root in a lasting stall.
GPtrArray *log_owners_list_stalled(const LogOwners *owners);
// Whether more files of this process may be about to be found.
bool log_owners_are_listing(const LogOwners *owners, const HostProcess *process);
