// The logs that MindIO and AMCT keep in a job's working folder, or beside its console. They are followed like consoles
// that the ranks share.
#pragma once

#include "agent/collect/ranks/consoles.h"

typedef struct SideLogs SideLogs;

SideLogs *side_logs_new(Consoles *consoles);
void side_logs_free(SideLogs *logs);

// Looks in a rank's folders, unless another rank of its job has done so in this round. Returns one that does
// not answer, or NULL.
char *side_logs_search(SideLogs *logs, HostProcess *process, const LogOrigin *rank);
// A round must cover every rank: files that it has not seen are forgotten.
void side_logs_end_round(SideLogs *logs);
