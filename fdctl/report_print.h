// Prints a report's table to standard output, in colour if that is a terminal that wants it.
#pragma once

#include "aggregator/report/render.h"

// The full table of an inference instance gets a title.
void report_print(const cJSON *report, TableForm form);
