// What a process's ancestors say about its part in a job.
#pragma once

#include "agent/collect/process/process.h"

// The process that a launcher of single ranks started: this one, or the ancestor whose variables it has. Else NULL.
HostProcess *ancestry_worker(HostProcess *process);
// The process whose program this one is a part of, such as the caller of mp.spawn. It may be the process itself.
HostProcess *ancestry_main_process(HostProcess *process);
// The worker's parent, else the program if that is another process, else Ray's driver, else NULL.
HostProcess *ancestry_launcher(HostProcess *process);
// Whether the other started it, directly or not, or is the driver of its Ray job.
bool ancestry_descends_from(const HostProcess *process, const HostProcess *ancestor);
// Whether its arguments show a program that only starts workers. False once it is gone.
bool ancestry_runs_launcher(const HostProcess *process);
