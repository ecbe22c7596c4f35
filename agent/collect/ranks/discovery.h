// Decides which of the node's processes are ranks, and of which job, and hands them to ranks.h. A process is a rank
// from its start if a launcher started it, and otherwise from its first log file.
//
// A job id or TZ that a program sets through os.environ shows only in the children that it then starts. A process or a
// file that comes and goes while the agent is down is never seen, and gives no gap.
#pragma once

#include "agent/collect/load/sampler.h"
#include "agent/collect/logs/tails.h"
#include "agent/collect/process/processes.h"

typedef struct Discovery Discovery;

// All borrowed.
typedef struct {
    Tails *tails;
    Spool *spool;
    LoadSampler *sampler;
    const char *node;
    GStrv plog_dirs;          // NULL for every root
    const char *host_log_dir; // NULL for none
} DiscoveryContext;

// Resumes the ranks of the agent's last run too, whether they still run or not.
Discovery *discovery_new(uv_loop_t *loop, const DiscoveryContext *context);
void discovery_free(Discovery *discovery);

// To be called a few times a second.
void discovery_poll(Discovery *discovery);
// The aggregator waits for the exits of these processes. Follows those that run, and presumes that the others have
// ended.
void discovery_account_for(Discovery *discovery, char *const *ids, size_t count);
// The aggregator has lost events. Ranks whose events the spool cannot repeat are announced and read again.
void discovery_restate(Discovery *discovery);
// The ranks (TrackedRank, not owned) that are not finished, in a new array.
GPtrArray *discovery_ranks(const Discovery *discovery);
const Processes *discovery_processes(const Discovery *discovery);
