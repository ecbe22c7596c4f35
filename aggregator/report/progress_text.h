// The JSON of progress_json.h for a terminal. Each bears with null, and then gives nothing.
#pragma once

#include "aggregator/report/sheet.h"

// "1200/20000"
char *step_text(const cJSON *progress);
// "1.46 s"
char *step_time_text(const cJSON *progress);
// The history of the step time as up to `most` bars, such as "▃▃▃▆█".
char *step_history_text(const cJSON *progress, int most);
// All three in a sentence.
char *progress_text(const cJSON *progress);

// Each group with its innermost `most_frames` frames.
void stacks_write(Sheet *sheet, const cJSON *stacks, int most_frames);
void samples_write(Sheet *sheet, const cJSON *samples);
