// Goes once through an archive, a pipe or a file of unknown kind, and keeps in memory what each file in it says.
#pragma once

#include "fdctl/offline/input_file.h"

typedef struct {
    CollectedOptions options;
    bool is_super_pod;
} InputRules;

// Sets `type` or `left_out` by the file's path. Returns whether only its content can tell what it is.
bool unpacking_classify(InputFile *file, const InputRules *rules);

// Appends to `files` (InputFile) what `packed` holds, or itself if it is a console. Damage becomes their `problem`.
void unpacking_read(const InputFile *packed, int descriptor, const InputRules *rules, GPtrArray *files);
