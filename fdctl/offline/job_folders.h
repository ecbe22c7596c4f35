// Servers of one name in several folders: their logs sorted by kind, or several jobs side by side.
#pragma once

#include "fdctl/offline/worker.h"

// Makes one worker of copies, and of such as plog/worker-0 and train_log/worker-0. The rest get unique names.
void job_folders_tidy(GPtrArray *workers);

// After the workers have been read: an array of workers for each job. There is one unless folders repeat a server's
// name, and their ranks do not make up one job, as those of two racks would.
GPtrArray *job_folders_split(const GPtrArray *workers);
// The folder that holds a worker's own.
char *job_folder_of(const Worker *worker);
