// Follows each of the node's ranks, with its consoles and side logs, until it is gone and its logs are read to the end.
#pragma once

#include "agent/collect/logs/root_search.h"
#include "agent/collect/process/processes.h"
#include "agent/collect/ranks/rank.h"

typedef struct Ranks Ranks;

// All borrowed.
typedef struct {
    RankContext rank;
    const char *node;
    Processes *processes;
    LogOwners *owners;
    const RootSearch *root_search;
} RanksContext;

Ranks *ranks_new(const RanksContext *context);
void ranks_free(Ranks *ranks);

// Takes the record. `resumed` says that it is from the agent's last run.
TrackedRank *ranks_add(Ranks *ranks, HostProcess *process, RankRecord *record, bool resumed);
// Also true for a while after the rank is finished, so that its files are not read again.
bool ranks_contain(const Ranks *ranks, const HostProcess *process);
// NULL unless the process is a rank that is not finished. `process` may be NULL.
TrackedRank *ranks_find(const Ranks *ranks, const HostProcess *process);
// The ranks that are not finished (not owned).
GPtrArray *ranks_list(const Ranks *ranks);

// These five ignore a process that is no rank.
// Follows its consoles, unless that was done before.
void ranks_attach_consoles(Ranks *ranks, const HostProcess *process);
void ranks_take_file(Ranks *ranks, const OwnedFile *owned);
// Reads its own files from their beginning.
void ranks_read_again(Ranks *ranks, HostProcess *process);
// It has called exec.
void ranks_note_change(Ranks *ranks, const HostProcess *process);
void ranks_note_exit(Ranks *ranks, const HostProcess *process);

// Looks for the ranks' new files, and finishes those that have exited. Returns whether an exit still waits for its
// logs, so that this should be called again soon.
bool ranks_update(Ranks *ranks);
// To be called a few times a second.
void ranks_poll(Ranks *ranks);
