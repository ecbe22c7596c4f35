// What the agent remembers of a rank across its own restarts: enough to report the last lines and the exit of one that
// died meanwhile.
#pragma once

#include "agent/collect/process/process.h"
#include "agent/uplink/spool.h"

typedef struct {
    char *id; // Event.process
    char *job;
    char *launch;       // see launches.h
    char *file_owner;   // the id of the rank whose files it writes into; "" for its own
    bool exit_reported; // and its files are still followed
    int64_t zone_offset_us;
    char *shown_paths[PATH_KINDS]; // as the process sees them; "" where there is none
    char *host_paths[PATH_KINDS];  // as the agent reaches them; "" where it cannot
} RankRecord;

// Reads the job and the zone from the process. `node` may become part of the job's id.
RankRecord *rank_record_new(const HostProcess *process, const char *node, const char *launch);
char *rank_record_id(const HostProcess *process);
// Reads the zone again. `process` must be the rank itself, not a placeholder.
void rank_record_read_zone(RankRecord *record, const HostProcess *process);
void rank_record_free(RankRecord *record);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(RankRecord, rank_record_free)

// Also notes the paths that have been found, have moved or have come to exist since.
void rank_record_save(RankRecord *record, const HostProcess *process, Spool *spool);
void rank_record_delete(const RankRecord *record, Spool *spool);

bool rank_record_exists(const Spool *spool, const char *id);
GStrv rank_record_keys(const Spool *spool);
// NULL if the record is unreadable. `process` gets a placeholder that logs to the host paths in the agent's own rootfs;
// its environment is the rank's own, and its start ticks are 0 if the node has rebooted.
RankRecord *rank_record_load(const Spool *spool, const char *key, HostProcess **process);
