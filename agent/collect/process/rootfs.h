// The file system as a process sees it, in a container or not. It stays usable after its last process is gone.
#pragma once

#include <glib.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/stat.h>

#include "agent/collect/process/mounts.h"
#include "agent/collect/storage/storage.h"

typedef struct Rootfs Rootfs;

// Processes with the same mount namespace and root share a rootfs. NULL if the process is gone or may not be inspected.
Rootfs *rootfs_of_process(int host_pid);
Rootfs *rootfs_ref(Rootfs *rootfs);
void rootfs_unref(Rootfs *rootfs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rootfs, rootfs_unref)

// Tells it from the other root file systems of the moment.
const char *rootfs_key(const Rootfs *rootfs);

// An O_PATH descriptor for an absolute path, or -1. Symbolic links resolve inside the rootfs. `status` may be NULL.
int rootfs_resolve(const Rootfs *rootfs, const char *path, struct stat *status);
// The same as one of storage_look_up_all. Borrows the path.
PathLookup rootfs_lookup(const Rootfs *rootfs, char *path);

// The path by which the agent itself reaches what `fd`, from rootfs_resolve, refers to; NULL if there is none.
char *rootfs_host_path(const Rootfs *rootfs, int fd);

typedef struct {
    const char *name, *home; // NULL if unknown; they last as long as the rootfs
} UserEntry;

// By the rootfs's password file, else by the node's database.
UserEntry rootfs_user(Rootfs *rootfs, uid_t uid);

// Local time minus UTC at `at_us`, for a process of this rootfs whose TZ variable is `tz` (NULL if unset).
int64_t rootfs_zone_offset_us(const Rootfs *rootfs, const char *tz, int64_t at_us);
