// Tells from its path what a collected file is.
#pragma once

#include "agent/parse/origin.h"
#include "common/folder.h"

typedef enum {
    FORMAT_LOG,
    FORMAT_PROCESS_LOG, // CANN's, with the pid in its name
    FORMAT_NPU_INFO,
    FORMAT_METRICS,
    FORMAT_RANK_TABLE,
    FORMAT_HARDWARE,
    FORMAT_DEVICE_TABLE,
    FORMAT_ARCHIVE,
    // Written by `fdctl parse`.
    FORMAT_EVENTS,
    // Written by ascend-fd's `parse`.
    FORMAT_CLEANED_PLOG,
    FORMAT_CLEANED_RANKS,
    FORMAT_CLEANED_FAULTS,
    FORMAT_CLEANED_CAUSES,
    FORMAT_CLEANED_ADDRESSES,
    FORMAT_CLEANED_SERVER,
    FORMAT_CLEANED_INSTANCES,
} FileFormat;

typedef struct {
    const char *kind;   // the source flag that covers it; NULL if none does
    const char *folder; // a pattern for the path of its folder, which starts and ends with a slash; NULL for any
    const char *name;   // a pattern
    FileFormat format;
    const char *source;
} FileType;

// The type of a file, or NULL for one that holds nothing for us. `kind` is as for collected_add.
const FileType *layout_file_type(const FolderFile *file, const char *kind);

// The type of a console that is not known by its name.
extern const FileType layout_console;
// For a file without a type: whether neither its name nor its folder speaks against a console.
bool layout_may_be_console(const FolderFile *file);
// Whether a person named the file, as with messages.txt, so that it may be the system's log or a console.
bool layout_is_ambiguous(const FolderFile *file, const FileType *type);
// What macOS, git and earlier reports leave among the logs.
bool layout_is_clutter(const char *path);
// A new string: the path without endings such as .tar.gz.
char *layout_unpacked_path(const char *path);

// Whether only a server's own folder would have a subfolder of this name.
bool layout_is_server_subfolder(const char *name);

// What the path says about the writer: source, process, pid, device and date. Free with log_origin_free.
LogOrigin *layout_origin(const FolderFile *file, const FileType *type, const char *job);

// The origin of what one of ascend-fd's parsed files says about one process. Free with log_origin_free.
LogOrigin *layout_process_origin(const LogOrigin *file, int pid);
