// One process that a launcher started as a rank, or that writes CANN or MindIE logs: its start, its files and its exit,
// as events.
#pragma once

#include "agent/collect/logs/log_owners.h"
#include "agent/collect/logs/tails.h"
#include "agent/collect/ranks/rank_record.h"

typedef struct TrackedRank TrackedRank;

// Borrowed.
typedef struct {
    Tails *tails;
    Spool *spool;
    const char *host_log_dir; // where the kubelet keeps containers/; NULL for none
    // The rank of the fork with that pid, which has written into a file of `owner`; NULL if there is none.
    TrackedRank *(*find_fork)(const HostProcess *owner, int pid, void *user);
    void *user;
} RankContext;

// Takes the record.
TrackedRank *rank_new(HostProcess *process, RankRecord *record, const RankContext *context);
// Leaves the rank in the spool, for the next run of the agent.
void rank_free(TrackedRank *rank);

// Deletes the file bookmarks of ranks that the spool no longer has.
void rank_sweep_bookmarks(Spool *spool);

HostProcess *rank_process(const TrackedRank *rank);
const RankRecord *rank_record(const TrackedRank *rank);
// The job, process, pid and zone of its events.
LogOrigin rank_origin(const TrackedRank *rank);
// The same for logs that it may share, whose events must lead to its job by themselves.
LogOrigin rank_shared_origin(const TrackedRank *rank);

// Emits ProcessStart. `world_rank` is -1 if unknown.
void rank_announce(TrackedRank *rank, int world_rank);
// Makes it a part of the other's job. The aggregator learns that from its next event.
void rank_join_job(TrackedRank *rank, const TrackedRank *other);
// Its process has called exec.
void rank_update(TrackedRank *rank);
// Notes in the spool the paths that its process has gained.
void rank_save(TrackedRank *rank);
// Follows the file, unless it does already.
void rank_take_file(TrackedRank *rank, const OwnedFile *owned);
// Says that none of its files was found.
void rank_report_no_logs(const TrackedRank *rank);
// Stops following files that were read and deleted.
void rank_prune(TrackedRank *rank);
// Stops following any, and forgets how far they were read.
void rank_drop_files(TrackedRank *rank);
// Reports files that were followed before the agent restarted and have not been found again.
void rank_report_missing(TrackedRank *rank);

// Whether a log file, or a line, of its own has been found.
bool rank_has_logs(const TrackedRank *rank);
bool rank_has_named_device(const TrackedRank *rank);
bool rank_is_drained(const TrackedRank *rank);
// Whether one of its files is in a lasting stall.
bool rank_is_stalled(const TrackedRank *rank);
// Emits what the parsers of its files hold back.
void rank_flush(const TrackedRank *rank);
// Emits ProcessExit, unless it has already. Its files are still followed.
void rank_report_exit(TrackedRank *rank);
// Emits the rest of its logs, then its exit, and deletes the rank from the spool.
void rank_finish(TrackedRank *rank);
