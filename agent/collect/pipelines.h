// Consoles that reach their file through a pipe, as in `torchrun ... 2>&1 | tee train.log`.
#pragma once

#include "agent/collect/processes.h"

// Follows the pipes on a process's standard output and error through programs of the same user. The first file that
// one of them copies its input to becomes the process's console. Returns whether there is a new one.
bool pipelines_find_consoles(const Processes *processes, Process *process);
