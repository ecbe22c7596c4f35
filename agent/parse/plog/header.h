// The header of a plog record: [LEVEL] MODULE(pid,program):YYYY-MM-DD-hh:mm:ss.mmm.uuu
#pragma once

#include "common/span.h"

typedef struct {
    const char *start; // the opening bracket
    Span level, module;
    int pid;
    int64_t wall_us;
    int thread;   // -1 if the record does not give one
    Span message; // the rest of the text, without HCCL's leading [file:line] [thread]
} PlogHeader;

// Finds the first header anywhere in a line, so that a prefix such as grep's does no harm.
bool plog_header_find(Span line, PlogHeader *header);

// The length of the lines before the first one whose header has a pid other than `pid`, which then is in `header`.
// Without such a line, that of all.
size_t plog_header_find_other(Span lines, int pid, PlogHeader *header);
