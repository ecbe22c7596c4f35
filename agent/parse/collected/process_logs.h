// Reads the plog and device logs that are named after one pid, and gives each event to the process that it is about.
#pragma once

#include "agent/parse/collected/device_table.h"
#include "agent/parse/collected/layout.h"
#include "agent/parse/collected/log_file.h"

typedef struct {
    const FolderFile *file;
    const FileType *type;
} ProcessLog;

// `logs` (ProcessLog) share a log root and a pid. A file that cannot be read whole gives a Gap event.
// `devices` may be NULL; it supplies the physical id where the logs have only a logical one.
void process_logs_read(const GArray *logs, const DeviceTable *devices, const CollectedOptions *options, EventSink sink);
