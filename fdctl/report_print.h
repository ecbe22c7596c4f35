// Prints reports' tables to standard output, in colour if that is a terminal that wants it.
#pragma once

#include "aggregator/report/render.h"
#include "aggregator/report/sheet.h"

// `reports` is an array: the report on a job, those on its inference instances, or both in that order. A screen is
// printed for each fault, not for each instance that it brought down.
void reports_print(const cJSON *reports, TableForm form);
// One that writes into `text`, as wide and as coloured as those tables.
Sheet terminal_sheet(GString *text);
