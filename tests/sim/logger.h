// CANN's logger: gives records their headers, and puts them in files that appear at the first write and are followed
// by a new name at a size. It names the files and writes none.
#pragma once

#include "tests/sim/sim.h"

enum { SIM_ROTATE_BYTES = 20 * 1024 * 1024 };

typedef struct {
    const SimRank *rank;
    int pid;
    size_t rotate_bytes;
    int parent_pid; // of a fork, whose CANN logs are named after it; else 0
    struct {
        char path[96];
        size_t bytes;
        int64_t created_ms;
    } files[SIM_LOGS];
} SimLogger;

// Sets `record` to the line as it is saved, and returns its file's path below the server's folder.
const char *sim_logger_write(SimLogger *logger, const SimLine *line, int64_t wall_us, GString *record);

typedef struct {
    SimLog log;
    char *path; // below the server's folder
    int pid;    // in its name
    GString *text;
} SimFile;

typedef struct {
    size_t rotate_bytes; // 0 for CANN's own size
    size_t filler_bytes; // of INFO lines that say nothing, spread over the process's life
    int64_t until_us;    // 0 for the whole life
} SimFileOptions;

// The files (SimFile) that one of the simulation's `log_owners` and its forks leave, in the order of their creation.
GPtrArray *sim_files(const SimRank *owner, const SimFileOptions *options);
