// The lines of a passage that show a fault, and how much each tells.
#pragma once

#include "agent/parse/text/passage.h"

// A line that shows a fault.
typedef struct {
    Entry *entry;
    CatalogMatch *match;
    const char *source; // whose catalogue entries matched; NULL for a traceback
    bool second_name;   // from the --catalog file, for a line that we read otherwise
} Found;

// How much a line tells about a failure, in rising order.
typedef enum {
    TELLS_NOTHING,
    TELLS_WRAPPER,
    TELLS_RECORD,
    TELLS_EXCEPTION,
    TELLS_AFTERMATH,
    TELLS_CANN_MESSAGE,
    TELLS_FAULT
} Telling;

// Every Found, in the order of the lines. On a console it also notes in the entries which errors the job outlived.
GArray *passage_find_faults(Passage *passage);

Telling found_telling(const Found *found);
// Whether it is an error that matches no entry: the first of a run in plog's form, or a program's own record.
bool found_is_unlisted(const Found *found);
bool found_is_record(const Found *found);
