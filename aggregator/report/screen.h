// A report's JSON on one screen: what happened, whose problem it is, what to do, and the line that shows it.
#pragma once

#include "aggregator/report/sheet.h"

// With the status lines of `fdctl diag` around them, these fill 25 rows.
enum { SCREEN_ROWS = 21 };

// At most SCREEN_ROWS for one fault, and a few more for each of the next few findings and kinds of slowness.
void screen_write(Sheet *sheet, const cJSON *report);
// An inference instance's name and verdict, in a row or two.
void screen_write_instance(Sheet *sheet, const cJSON *report);
