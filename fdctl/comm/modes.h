// The modes of -m. Each writes its tables and adds a list under its own name to the result.
#pragma once

#include "common/json.h"
#include "fdctl/comm/analyse/bottleneck.h"
#include "fdctl/comm/traffic.h"
#include "fdctl/comm/write/export.h"

typedef struct {
    Profile *profile;
    ProfileRank *rank; // of --rank_id
    int step;          // or EVERY_STEP
    guint top;
    Thresholds thresholds;
    Reference reference;
    TableExport *export;
    cJSON *result;
} Analysis;

typedef struct {
    const char *name;
    void (*run)(Analysis *analysis);
    bool timeline_only; // it needs no summaries where there is a timeline database
    bool takes_critical_path;
    guint default_top;
} Mode;

// NULL if there is none of that name.
const Mode *mode_find(const char *name);
// All names, for a message.
char *mode_names(void);
