// One run of an offline command: its id, the status lines that scripts for ascend-fd read, and its output files.
#pragma once

#include "common/catalog/catalog.h"
#include "common/json.h"

typedef struct {
    const char *command;
    bool is_quiet; // standard output is kept for JSON
    char id[64];
    unsigned gaps;
} OfflineRun;

// Prints the first status line.
OfflineRun run_start(const char *command, bool is_quiet);
// Prints the last status line, and `error` unless it is NULL. Returns EXIT_DONE or EXIT_FAILED.
int run_finish(const OfflineRun *run, const GError *error);

#define RUN_CATALOG_FLAG(file)                                                                                         \
    {                                                                                                                  \
        "catalog", 0, 0, G_OPTION_ARG_FILENAME, file,                                                                  \
            N_("Also match the faults of ascend-fd's kg-config.json; this acts where raw logs are read, so give it "   \
               "to 'parse' too"),                                                                                      \
            "FILE"                                                                                                     \
    }

// The built-in faults, the user's own, and those of `extra_file` (which may be NULL).
Catalog *run_load_catalog(const char *extra_file, GError **error);

// Creates the folder and those above it, if need be.
bool run_make_folder(const char *folder, GError **error);
// Each replaces folder/name in one step.
bool run_write(const char *folder, const char *name, const GString *content, GError **error);
bool run_write_json(const char *folder, const char *name, const cJSON *json, GError **error);

// Indented by four spaces, with a final newline.
GString *run_format_json(const cJSON *json);
