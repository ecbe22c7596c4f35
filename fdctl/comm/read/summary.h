// Readers of what the profiler sums up for one rank. After a failure the rank may hold part of the file.
#pragma once

#include "fdctl/comm/profile.h"

typedef struct {
    Profile *profile;
    ProfileRank *rank;
    int only_step;            // or EVERY_STEP
    GHashTable *step_by_name; // for files that name no steps; NULL until one needs it
    GArray *operator_cells;   // from files that list every operator instead of picks
} Summary;

// analysis.db or communication_analyzer.db: records, cells and step times.
bool summary_read_db(Summary *summary, const char *path, GError **error);
// communication.json: records.
bool summary_read_times_json(Summary *summary, const char *path, GError **error);
// communication_matrix.json: cells.
bool summary_read_matrix_json(Summary *summary, const char *path, GError **error);
// step_trace_time.csv: step times.
bool summary_read_steps_csv(Summary *summary, const char *path, GError **error);

// For the readers. `step` is the name of a step, or NULL if the file has none. What is not wanted is dropped: a record
// is then NULL.
OpRecord *summary_record(Summary *summary, const char *step, const char *name, const char *group_key);
void summary_add_cell(Summary *summary, const char *step, Cell cell);
void summary_add_step(Summary *summary, const StepTimes *times);
