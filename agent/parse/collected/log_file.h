// Reads one collected log from end to end, and says so if it does not look whole.
#pragma once

#include "agent/parse/origin.h"
#include "common/catalog/catalog.h"
#include "common/folder.h"

typedef struct {
    Catalog *catalog;
    const char *job;  // for every event; may be NULL
    bool performance; // also read the metric files
    FolderReadFn read;
} CollectedOptions;

// Whatever can be read is read. The error is a phrase for a Gap: unreadable, binary or half-written.
// `ends_every_line` says that the writer never leaves a line without its newline.
bool log_file_read(const FolderFile *file, const LogOrigin *origin, bool ends_every_line,
                   const CollectedOptions *options, EventSink sink, GError **error);
