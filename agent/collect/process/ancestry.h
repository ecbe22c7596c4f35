// What a process's ancestors say about its part in a job.
#pragma once

#include "agent/collect/process/process.h"

// The process that a launcher of single ranks started: this one, or the ancestor whose variables it has. Else NULL.
Process *lineage_worker(Process *process);
// The process whose program this one is a part of, such as the caller of mp.spawn. It may be the process itself.
Process *lineage_program(Process *process);
// The worker's parent, else the program if that is another process, else Ray's driver, else NULL.
Process *lineage_launcher(Process *process);
// Whether the other started it, directly or not, or is the driver of its Ray job.
bool lineage_descends_from(const Process *process, const Process *ancestor);
// Whether its arguments show a program that only starts workers. False once it is gone.
bool lineage_runs_launcher(const Process *process);
