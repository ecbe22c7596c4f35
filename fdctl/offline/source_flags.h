// -i and ascend-fd's source flags, with which `parse` and `single-diag` name one server's logs.
#pragma once

#include "fdctl/offline/input.h"

typedef struct SourceFlags SourceFlags;

SourceFlags *source_flags_new(void);
void source_flags_free(SourceFlags *flags);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SourceFlags, source_flags_free)

// Parses the command line as command_parse does, with `options` beside the source flags. Operands are further files of
// --train_log. It is wrong usage to name no input.
bool source_flags_parse(SourceFlags *flags, int argc, char **argv, const char *description,
                        const GOptionEntry *options);

// Appends the one worker that the flags describe. Fails if a path is missing or there are no logs.
bool source_flags_add_worker(const SourceFlags *flags, Input *input, GError **error);
