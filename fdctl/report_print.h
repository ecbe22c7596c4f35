// Prints a report's table to standard output, in colour if that is a terminal that wants it.
#pragma once

#include "aggregator/report/render.h"
#include "common/language.h"

#define REPORT_FULL_FLAG(full)                                                                                         \
    { "full", 0, 0, G_OPTION_ARG_NONE, full, N_("Print every section, and not just one screen"), NULL }

// The full table of an inference instance gets a title.
void report_print(const cJSON *report, TableForm form);
