// All that a command was given to read, as one list of files, with archives and pipes opened.
#pragma once

#include "common/json.h"
#include "fdctl/offline/unpacking.h"
#include "fdctl/offline/worker.h"

typedef struct {
    InputRules rules;
    const char *output; // a folder whose files are never input; may be NULL
    GPtrArray *files;   // InputFile
    GPtrArray *workers; // Worker; filled by the command
} Input;

Input input_new(Catalog *catalog, bool performance, const char *output);
void input_clear(Input *input);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Input, input_clear)

// Lists a folder, a file, an archive, a pipe or "-", and returns its files (InputFile) in natural order. They stay the
// input's. `kind` is as for collected_add.
GPtrArray *input_list(Input *input, const char *path, const char *kind, GError **error);

// The report's `input`: what the workers have read, and what was left out.
cJSON *input_to_json(const Input *input);
