// Which processes were started together, for jobs that have no id of their own: those with none, and those named after
// a rendezvous that the next run, or another container, may use too. The aggregator joins the launches of a job's
// nodes.
#pragma once

#include "agent/collect/process/processes.h"

typedef struct Launches Launches;

// Borrows its arguments.
Launches *launches_new(const Processes *processes, const char *node);
void launches_free(Launches *launches);

// The name of the process's launch, which no other in the cluster has; "" if its job has an id of its own.
char *launches_join(Launches *launches, HostProcess *process);
// For a process that was given its launch before the agent restarted.
void launches_rejoin(Launches *launches, HostProcess *process, const char *name);
// Forgets launches that are long over.
void launches_poll(Launches *launches);

// ProcessStart.network.
char *launch_network(const HostProcess *process);
