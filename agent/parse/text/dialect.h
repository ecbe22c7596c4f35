// How each source of text differs from the others.
#pragma once

#include <stdbool.h>

typedef struct {
    const char *source;
    // Further sources whose catalogue entries apply, as the same message can reach either log. Ends with NULL.
    const char *also[3];
    // What a job's processes print, mixed: tracebacks, CANN's error reports, plog lines.
    bool console;
    // The file belongs to the job, whatever its times say.
    bool of_job;
    // It carries the host kernel's lines, which may name a process.
    bool kernel;
    // It describes inference instances and their links.
    bool inference;
    // Its lines lack times, and the time of the file stands in.
    bool dated_by_file;
} Dialect;

// A source without a row of its own is plain: one record a line, about the node.
const Dialect *dialect_of(const char *source);
