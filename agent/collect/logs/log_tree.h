// Watches the folders of one log root for the log files of processes. It keeps nothing for each file, follows no link,
// and lists a large folder a piece at a time.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <uv.h>

typedef struct LogTree LogTree;

typedef struct {
    int folder_fd;
    const char *folder; // below the root: "run/plog"
    const char *name;
    const char *source; // common/source.h
    int pid;            // from the name
    // The kernel reported the change, which it does only for writes by this node. Otherwise the writer is unknown.
    bool written_here;
} LogFile;

// Called for a file whenever it is listed or changes.
typedef void (*LogFileFn)(const LogFile *file, void *user);

// `root_fd` stays the caller's.
LogTree *log_tree_new(uv_loop_t *loop, int root_fd, LogFileFn found, void *user);
void log_tree_free(LogTree *tree);

// Lists the folders that have changed.
void log_tree_poll(LogTree *tree);
// Also lists again the folders that changed at or after a time, for the sake of a process that became known late.
void log_tree_relist(LogTree *tree, int64_t since_us);
bool log_tree_is_listing(const LogTree *tree);
// Whether all its folders are listed, and the kernel reports their changes.
bool log_tree_is_watched(const LogTree *tree);
