// The settings of `fdctl config`, in the format of ascend-fd's custom-fd-config.json.
#pragma once

#include <glib.h>

#include "common/json.h"

// Files of the user's own that are to be read as one of the sources.
typedef struct {
    char *glob;
    char *time_format; // for strptime; may be empty
    GStrv sources;
} CustomLog;

typedef struct {
    bool match_modelarts;                  // also match console lines with Platform=ModelArts-Service
    int64_t train_log_bytes;               // how much of the end of a console log to read; 0 when the user has not said
    GPtrArray *custom_logs;                // CustomLog
    bool lcne_uses_zone, mindie_uses_zone; // honour the UTC offset in these logs' times
} CatalogConfig;

// A NULL document gives the defaults. A bad one is refused with its key.
CatalogConfig *catalog_config_new(const cJSON *document, GError **error);
void catalog_config_free(CatalogConfig *config);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CatalogConfig, catalog_config_free)
