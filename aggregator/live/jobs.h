// A job from its first event until it leaves memory, and its way back.
#pragma once

#include "aggregator/live/fleet.h"

// An ended job stays in memory this long after its last use.
#define JOB_LINGER_US (120 * US_PER_S)

// Brings back the jobs that have not ended, or have just ended. Needs the nodes. Workers fill their engines later.
void jobs_load(Fleet *fleet, int64_t now_us);
// Ends the jobs whose time has come, and lets ended ones leave memory.
void jobs_tick(Fleet *fleet, int64_t now_us);

// An id, a name or an owner as it is kept.
char *jobs_clean_name(const char *text);
FleetJob *jobs_begin(Fleet *fleet, const char *id, JobIdKind id_kind, int64_t now_us);
void jobs_free(FleetJob *job);
// By key, or by any of its ids. An ended job comes back into memory. NULL if unknown.
FleetJob *jobs_recall(Fleet *fleet, int64_t key, int64_t now_us);
FleetJob *jobs_find(Fleet *fleet, const char *id, int64_t now_us);
// Gives the job a name and an owner, unless it has them. Returns whether it needs saving.
bool jobs_describe(FleetJob *job, const char *name, const char *owner);
// Makes one job of two and returns it. The other is freed.
FleetJob *jobs_merge(Fleet *fleet, FleetJob *a, FleetJob *b, int64_t now_us);

// Stores the event, and queues it for the job's next verdict.
void jobs_add_event(Fleet *fleet, FleetJob *job, StoredEvent stored, int64_t now_us);
// For a loss that the aggregator itself finds. `event` has whatever is known of its time and place.
void jobs_add_gap(Fleet *fleet, const JobPart *part, Fd__Event event, Fd__Gap *gap, int64_t now_us);
// Counts an event past a limit. The report learns the count whenever it has doubled, and when the job ends.
void jobs_refuse_event(Fleet *fleet, JobPart *part, int64_t now_us);

void jobs_reopen(Fleet *fleet, FleetJob *job, int64_t now_us);
// Whatever its processes do. One that starts afterwards opens it again.
void jobs_end(Fleet *fleet, FleetJob *job, JobEnd end, int64_t now_us);
