// Looks for the log roots that programs set for themselves, as through os.environ. /proc does not show such a variable,
// and CANN keeps no log open, so it searches the folders that a process names or uses for a `plog` folder that has
// changed since its start. It takes a small share of the agent's time, and less for a process the older that is.
#pragma once

#include "agent/collect/logs/log_owners.h"

typedef struct RootSearch RootSearch;

// Called once for a process that has an NPU open and of which no log can be found.
typedef void (*NotFoundFn)(HostProcess *process, void *user);

// `folders` are searched for every process, and may be NULL. Borrows its arguments.
RootSearch *root_search_new(LogOwners *owners, GStrv folders, NotFoundFn not_found, void *user);
void root_search_free(RootSearch *search);

// Searches for the process's root until it has files, unless it is unlikely to use CANN. It must be in `owners`.
void root_search_add(RootSearch *search, HostProcess *process);
void root_search_remove(RootSearch *search, const HostProcess *process);
// To be called a few times a second.
void root_search_poll(RootSearch *search);
// Whether the root of a process that has ended may yet be found.
bool root_search_is_pending(const RootSearch *search, const HostProcess *process);
