// One process that a launcher started as a rank, or that writes CANN or MindIE logs: its start, its files and its exit,
// as events.
#pragma once

#include "agent/collect/logs/log_roots.h"
#include "agent/collect/logs/tails.h"
#include "agent/collect/ranks/job_names.h"
#include "agent/collect/ranks/rank_record.h"

typedef struct Rank Rank;

// Borrowed.
typedef struct {
    Tails *tails;
    Spool *spool;
    // The rank of the fork with that pid, which has written into a file of `owner`; NULL if there is none.
    Rank *(*find_fork)(const Process *owner, int pid, void *user);
    void *user;
} RankContext;

// Takes the record.
Rank *rank_new(Process *process, RankRecord *record, const RankContext *context);
// Leaves the rank in the spool, for the next run of the agent.
void rank_free(Rank *rank);

// Deletes the places in files of ranks that the spool no longer has.
void rank_sweep_bookmarks(Spool *spool);

Process *rank_process(const Rank *rank);
const RankRecord *rank_record(const Rank *rank);
// The job, process, pid and zone of its events.
LogOrigin rank_origin(const Rank *rank);
// The same for logs that it may share, whose events must lead to its job by themselves.
LogOrigin rank_shared_origin(const Rank *rank);

// Emits ProcessStart. `world_rank` is -1 if unknown.
void rank_announce(Rank *rank, int world_rank, const JobNames *names);
// Makes it a part of the other's job. The aggregator learns that from its next event.
void rank_join_job(Rank *rank, const Rank *other);
// Its process has called exec.
void rank_update(Rank *rank);
// Notes in the spool the places that its process has gained.
void rank_save(Rank *rank);
// Follows the file, unless it does already.
void rank_take_file(Rank *rank, const OwnedFile *owned);
// Says that none of its files was found.
void rank_report_no_logs(const Rank *rank);
// Lets go of files that were read and deleted.
void rank_prune(Rank *rank);
// Reports files that were followed before the agent restarted and have not been found again.
void rank_report_missing(Rank *rank);

// Whether a log file, or a line, of its own has been found.
bool rank_has_logs(const Rank *rank);
bool rank_has_named_device(const Rank *rank);
bool rank_is_drained(const Rank *rank);
// Whether one of its files is in a lasting stall.
bool rank_is_stalled(const Rank *rank);
// Emits what the parsers of its files hold back.
void rank_flush(const Rank *rank);
// Emits ProcessExit, unless it has already. Its files are still followed.
void rank_report_exit(Rank *rank);
// Emits the rest of its logs, then its exit, and deletes the rank from the spool.
void rank_finish(Rank *rank);
