// Telling this node's files from other nodes' in a log root on a network file system, where pids repeat. The kernel
// reports only local writes, so a change event is proof; a file that was merely listed takes other evidence.
#pragma once

#include <sys/stat.h>

#include "agent/collect/logs/log_tree.h"
#include "agent/collect/process/process.h"

typedef struct SharedStorage SharedStorage;

typedef enum {
    WRITER_LOCAL,
    WRITER_PROVED_LOCAL, // for the first time, so the process's files that were refused must be listed again
    WRITER_REMOTE,
    WRITER_UNCERTAIN,
} WriterNode;

bool file_system_is_shared(int fd);

SharedStorage *shared_storage_new(void);
void shared_storage_free(SharedStorage *storage);

// Which node wrote a file that has the pid and the user of a local process.
WriterNode shared_storage_find_writer(SharedStorage *storage, const HostProcess *process, const LogFile *file,
                                      const struct stat *status);
void shared_storage_forget(SharedStorage *storage, const HostProcess *process);
