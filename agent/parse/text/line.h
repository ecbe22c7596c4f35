// A log line as its writer printed it, freed of what terminals, launchers and log shippers add.
#pragma once

#include <glib.h>

#include "agent/parse/text/stamp.h"

// What a blank becomes in text that was copied from a web page.
#define NO_BREAK_SPACE "\xc2\xa0"

typedef struct {
    char *text; // valid UTF-8, with its indentation
    uint64_t offset;
    size_t width; // of the line in the file, without colour and trailing blanks; 0 for a part of one
    bool prefixed;
    // What the prefixes say. The ids are -1 if unknown.
    int pid, rank; // `rank` may be that of srun's or mpirun's task
    int world_rank, local_rank;
    char host[64];                 // empty if unknown
    bool is_uncaught;              // PyTorch or a launcher printed it for a process that failed
    int exit_code;                 // a launcher says that the process ended so: a status, or minus a signal; else 0
    bool below_error, error_level; // a level below error; error or above
    Stamp prefix_stamp;            // perhaps by another clock than the writer's
    bool many_writers;             // Ray printed it once for several processes
} TextLine;

// An array of TextLine that frees their text.
GArray *text_lines_new(void);

// Appends the lines in one line of a file: several if it holds carriage returns or a string with escaped newlines.
// Of a progress bar that is drawn again and again, only the first and the last drawings are kept.
void text_lines_add(GArray *lines, Span raw, uint64_t offset);
