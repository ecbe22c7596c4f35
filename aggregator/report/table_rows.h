// The texts of rows that the short table and the full one share, in the language of the process. Each takes a part of a
// report's JSON, and gives an empty text if it has nothing to say.
#pragma once

#include "aggregator/report/sheet.h"

// "CONFIRMED: worker-0 device-2 lost its link.", and its colour.
char *row_opening(const cJSON *verdict);
Tone row_opening_tone(const cJSON *verdict);
// Who is blamed.
char *row_culprits(const cJSON *finding, int most);
// "drain-node: On worker-0: ...".
char *row_action(const cJSON *finding);
// "worker-0 device-2, 2026-03-09 09:10:20".
char *row_origin(const cJSON *evidence);
// "worker-0 train.log: cannot be read (3 lost)". `file` is how to call its file, and may be empty.
char *row_gap(const cJSON *gap, const char *file);
// "12 files (3.4 MB) of 4 servers".
char *row_read(const cJSON *input);
// "notes.pdf: not a log".
char *row_left_out(const cJSON *item);
