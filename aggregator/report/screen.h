// A report's JSON on one screen: what happened, whose problem it is, what to do, and the line that shows it.
#pragma once

#include "aggregator/report/sheet.h"

// With the status lines of `fdctl diag` around them, these fill 25 rows.
enum { SCREEN_ROWS = 21 };

// At most SCREEN_ROWS for one fault, and a few more for each of the next few findings and kinds of slowness.
// `instances` is as in TableStyle.
void screen_write(Sheet *sheet, const cJSON *report, const cJSON *instances);
// Whether the screen would name something that slows the job.
bool screen_has_slowness(const cJSON *report);
