// The lines of an excerpt that show a fault, and how relevant each is.
#pragma once

#include "agent/parse/text/excerpt.h"

// A line that shows a fault.
typedef struct {
    LogEntry *entry;
    CatalogMatch *match;
    const char *source; // whose catalogue entries matched; NULL for a traceback
    bool second_name;   // from the --catalog file, for a line that our own catalogue names differently
} FaultLine;

// How much a line says about the cause of a failure, in rising order.
typedef enum {
    RELEVANCE_NONE,
    RELEVANCE_WRAPPER,
    RELEVANCE_LOGGED_ERROR,
    RELEVANCE_EXCEPTION,
    RELEVANCE_CONSEQUENCE,
    RELEVANCE_CANN_MESSAGE,
    RELEVANCE_FAULT
} Relevance;

// Every FaultLine, in the order of the lines. On a console it also notes in the entries which errors the job outlived.
GArray *excerpt_find_faults(Excerpt *excerpt);

Relevance fault_line_relevance(const FaultLine *line);
// Whether it is an error that matches no entry: the first of a run in plog's form, or a program's own record.
bool fault_line_is_unlisted(const FaultLine *line);
bool fault_line_is_logged_error(const FaultLine *line);
