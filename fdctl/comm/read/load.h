// From a folder to a Profile.
#pragma once

#include "fdctl/comm/profile.h"

typedef struct {
    const char *folder;
    int step;           // or EVERY_STEP
    GHashTable *ranks;  // the ids to keep, or NULL for all
    bool timeline_only; // leave the summaries of ranks that have a timeline database unread
} LoadRequest;

// Each rank is read from the first source that works: the summary database, the JSON files, the timeline.
// Fails only if there is no rank at all. Damaged files and gaps in the capture go into the profile's notes.
Profile *profile_load(const LoadRequest *request, GError **error);

// Whether any rank has a database that can be read.
bool profile_has_databases(const Profile *profile);
