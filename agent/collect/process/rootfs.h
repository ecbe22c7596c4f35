// The file system as a process sees it, in a container or not. A view stays usable after its last process is gone.
#pragma once

#include <glib.h>
#include <stdint.h>
#include <sys/stat.h>

#include "agent/collect/storage/storage.h"

typedef struct View View;

// Processes with the same mount namespace and root share a view. NULL if the process is gone or may not be inspected.
View *view_of_process(int host_pid);
View *view_ref(View *view);
void view_unref(View *view);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(View, view_unref)

// Tells it from the other views of the moment.
const char *view_key(const View *view);

// An O_PATH descriptor for an absolute path, or -1. Symbolic links resolve inside the view. `status` may be NULL.
int view_resolve(const View *view, const char *path, struct stat *status);
// The same as one of storage_look_up_all. Borrows the path.
Lookup view_lookup(const View *view, char *path);

// The path by which the agent itself reaches what `fd`, from view_resolve, refers to; NULL if there is none.
char *view_host_path(const View *view, int fd);

typedef struct {
    const char *name, *home; // NULL if unknown; they last as long as the view
} User;

// By the view's password file, else by the node's database.
User view_user(View *view, uid_t uid);

// Local time minus UTC at `at_us`, for a process of this view whose TZ variable is `tz` (NULL if unset).
int64_t view_zone_offset_us(const View *view, const char *tz, int64_t at_us);
