// Logs that were sent twice, as a copied folder or an archive beside its content, are read once.
#pragma once

#include "fdctl/offline/worker.h"

// Merges a worker that is a copy into its original, and leaves out each worker's second copies of a file.
void workers_drop_copies(GPtrArray *workers);
// Only the latter.
void worker_drop_copies(Worker *worker);

// Gives `kept` the files of another worker that is the same server, and the better of their names.
void worker_merge(Worker *kept, const Worker *other);
