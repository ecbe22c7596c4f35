// What a log says about the server that wrote it.
#pragma once

#include "common/pool.h"
#include "fdctl/offline/input_file.h"

// The strings are the pool's, so equal ones have one address.
typedef struct {
    InputFile *file;
    const char *process; // the log root and the pid; NULL for a log that is not CANN's
    const char *slot;    // a process has one log for each, until that is rotated
    const char *server_id;
    GPtrArray *keys; // strings that only logs of one server should share
    int first_rank;  // of its server, if ranks follow the devices there; else -1
    int first_size;  // of the communicator that `first_rank` is from; -1 if unknown
    int64_t first_wall_us, last_wall_us;
    uint64_t facts_hash; // equal for logs that say the same, whenever they said it
    bool may_matter;     // it has more than settings and errors that were taken back
} ServerClues;

// Reads the log, unless it is recorded already, and keeps the recording.
ServerClues server_clues_of(Pool *pool, InputFile *file, const CollectedOptions *options);
