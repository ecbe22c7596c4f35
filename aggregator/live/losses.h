// Events that were acknowledged and are gone, here or in an agent's spool. Each loss becomes a gap in the jobs that it
// may concern. When the agent is the one to notice, it states the gaps itself.
// After a lost spool, only WORLD_SIZE tells which jobs lack ranks: a job without it gets no gap for that node, and one
// that never ran there can get one. If the database and a spool are both lost, the report may not name the node.
#pragma once

#include "aggregator/live/fleet.h"

// We lack events that the node's agent has had acknowledged, and that agent cannot tell.
void losses_note_skipped_events(Fleet *fleet, FleetNode *node, int64_t now_us);
// The agent has a spool that we do not know. Whatever the one before it had not sent is gone.
void losses_note_new_spool(Fleet *fleet, FleetNode *node, int64_t now_us);
// Call it before an event is added to a part. After a loss, a part that does not begin with a start gets a gap.
void losses_check_beginning(Fleet *fleet, JobPart *part, const Fd__Event *event, int64_t now_us);

// The keys of the node's processes whose exit is still to come. Borrows them.
GPtrArray *losses_live_processes(const FleetNode *node);
// For a presumed exit. If the process is still one of those, states what is unknown about it and returns true.
bool losses_accept_presumed_exit(Fleet *fleet, const FleetNode *node, const Fd__Event *exit, int64_t now_us);

// Has the agents send again the events of jobs and nodes whose stored blocks were found damaged, and tells the jobs
// whose missing ranks may have gone with a spool.
void losses_tick(Fleet *fleet, int64_t now_us);
