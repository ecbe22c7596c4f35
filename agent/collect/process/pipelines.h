// Consoles that reach their file through a pipe, as in `torchrun ... 2>&1 | tee train.log`.
#pragma once

#include "agent/collect/process/processes.h"

// Looks again at the standard output and error of a process and of its launcher, and follows pipes through programs of
// the same user. The first file that one of them copies its input to is a console. Returns whether there is a new one.
bool pipelines_find_consoles(const Processes *processes, HostProcess *process);
