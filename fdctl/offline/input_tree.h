// The input's files as a tree of folders, each with what kind of logs it holds.
#pragma once

#include "common/pool.h"
#include "fdctl/offline/worker.h"

// In rising order of how surely it belongs to one server.
typedef enum { HOLDS_NOTHING, HOLDS_TEXT, HOLDS_CONSOLE, HOLDS_SERVER_FILE, HOLDS_RANKS } FolderContent;

typedef struct {
    const char *name, *path;
    size_t length; // of its path below the input, with the slash
    GPtrArray *folders, *files;
    FolderContent loose, content; // of its own files, and of all below it
    bool is_archive, has_loss;
} InputFolder;

// `files` (InputFile) are those of `path`. All belongs to the pool.
InputFolder *input_tree_new(Pool *pool, const GPtrArray *files, const char *path);

// Such as process_log.
bool input_folder_is_server_part(const InputFolder *folder);
bool input_folder_has_logs(const InputFolder *folder);
// The one subfolder that has all the logs, unless it is a part of a server.
InputFolder *input_folder_wrapped(const InputFolder *folder);
// In any letter case; NULL if there is none.
InputFolder *input_folder_child(const InputFolder *folder, const char *name);
// What lies inside the folders that only wrap it. A server's own folder is no wrapper.
InputFolder *input_folder_unwrapped(InputFolder *folder);
// Consoles that lie side by side and are named after servers count as lying in those servers' folders.
void input_folder_sort_consoles(Pool *pool, InputFolder *folder);
