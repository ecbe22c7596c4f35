// The processes that write into one plog file, and what the reader keeps about each.
//
// Before CANN 9.0 a forked process goes on writing into files named after its parent, and only each record's header
// has its own pid. Each writer has its own repeats, limits and first and last times, as if it had a file of its own.
#pragma once

#include "agent/parse/fold.h"

typedef struct {
    int pid;
    bool is_shared; // by all that come after the first few thousand: their events keep their pids, but get no marks
    Fold *fold;
    int64_t first_wall_us, last_wall_us;
    int64_t last_error_us;
    unsigned burst_lines, error_lines;
} PlogWriter;

typedef struct PlogWriters PlogWriters;

PlogWriters *plog_writers_new(EventSink output);
void plog_writers_free(PlogWriters *writers);

// Made at first use.
PlogWriter *plog_writers_get(PlogWriters *writers, int pid);
// PlogWriter, in the order of their first lines.
const GPtrArray *plog_writers_all(const PlogWriters *writers);
// Passes each event through the fold of its `pid`.
EventSink plog_writers_sink(PlogWriters *writers);
