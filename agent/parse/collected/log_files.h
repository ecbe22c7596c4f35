// Reads collected logs from end to end, and says so if one does not look whole.
#pragma once

#include "agent/parse/collected/device_table.h"
#include "agent/parse/collected/layout.h"
#include "common/catalog/catalog.h"

// What a log gave when it was read ahead of its turn, as one in an archive or a pipe must be.
typedef struct LogRecording LogRecording;

typedef struct {
    Catalog *catalog;
    const char *job;  // for every event; may be NULL
    bool performance; // also read the metric files
    FolderReadFn read;
    // For a caller that has looked into the files. Without these, names decide and every log is read with `read`.
    const FileType *(*type_of)(const FolderFile *file);
    const LogRecording *(*recording_of)(const FolderFile *file);
} CollectedOptions;

typedef enum {
    LOG_MAY_BE_EMPTY,
    LOG_NEEDS_CONTENT,
    LOG_OF_PROCESS, // CANN makes the file at its first line, ends every line and writes no zero byte
} LogDemand;

// Whatever can be read is read. The error is a phrase for a Gap: unreadable, empty, binary or half-written.
bool log_file_read(const FolderFile *file, const LogOrigin *origin, LogDemand demand, const CollectedOptions *options,
                   EventSink sink, GError **error);

// Reads the log with `options->read`. log_file_read can replay it under another path.
LogRecording *log_recording_new(const FolderFile *file, const LogOrigin *origin, const CollectedOptions *options);
void log_recording_free(LogRecording *recording);
// Fd__Event
const GPtrArray *log_recording_events(const LogRecording *recording);
// Whether it has any event but gaps and the marks of its first and last line.
bool log_recording_has_facts(const LogRecording *recording);
// For a text that may be no log at all: its flaws then give no gap.
void log_recording_mute(LogRecording *recording);
bool log_recording_is_muted(const LogRecording *recording);

typedef struct {
    const FolderFile *file;
    const FileType *type;
} ProcessLog;

// Reads the plog and device logs that are named after one pid, and gives each event to the process that it is about.
// `logs` (ProcessLog) share a log root. A file that cannot be read whole gives a Gap event.
// `devices` may be NULL; it supplies the physical id where the logs have only a logical one.
void process_logs_read(const GArray *logs, const DeviceTable *devices, const CollectedOptions *options, EventSink sink);
