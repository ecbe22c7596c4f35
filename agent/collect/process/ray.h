// Ray's workers: a task's exception is printed by the job's driver, and a worker's exit says little.
#pragma once

#include "agent/collect/process/processes.h"

// Sets a Ray worker's `driver` if that runs on this node. Looks once, when the worker's console is known.
void ray_find_driver(const Processes *processes, HostProcess *process);
// Whether Ray itself ended the process, as it does with every worker when a job is over, well or not.
bool ray_ended_worker(const HostProcess *process);
