// The small JSON files beside a rank's data: its number, the profiler's settings, groups and the parallel layout.
#pragma once

#include "common/json.h"
#include "common/language.h"
#include "fdctl/comm/profile.h"

// Reads a JSON file that is small enough to hold whole.
cJSON *metadata_parse_file(const char *path, GError **error);

// profiler_info_N.json, profiler_metadata.json, and info.json.N of a PROF_ folder. Damage goes into the notes.
void metadata_read_settings(Profile *profile, ProfileRank *rank, const char *path);
void metadata_read_groups(Profile *profile, const char *path);
void metadata_read_device(Profile *profile, ProfileRank *rank, const char *path);
// One member of profiler_metadata.json, of which the timeline database has a copy. `value` may be NULL.
void metadata_apply(Profile *profile, const char *key, const cJSON *value);

// Names a file that cannot be used, and the cause, in the notes. Those are the same in every locale, so a reader runs
// under language_use_english.
void note_damaged_file(Profile *profile, const char *path, const GError *error);
// The same for one of a rank's files, whose path is then cleared so that it is not tried again.
void rank_forget_file(Profile *profile, const char **path, const GError *error);
