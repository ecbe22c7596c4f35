// Opening files in folders that untrusted users own. Descriptors are -1 on failure, with errno set.
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

#include "agent/collect/storage/storage.h"

#define ANY_OWNER ((uid_t)-1)

// Anything else must never be opened but with O_PATH, since opening a FIFO or a device can block or act.
bool file_is_regular_of(const struct stat *status, uid_t owner);
// Opens for reading what an O_PATH descriptor of a regular file refers to. Close it soon: each tool that the agent
// starts would close its copy, and on FUSE wait for the mount.
int file_reopen(int path_fd);

bool file_is_same(const struct stat *a, const struct stat *b);
int64_t file_changed_us(const struct stat *status);

// The entries of a folder, one at a time.
typedef struct {
    int fd;
    int left;
    GPtrArray *batch;
    unsigned next;
} FolderListing;

// Stops soon after `most` entries. `folder_fd` may be O_PATH, or -1 for an empty listing.
FolderListing folder_listing_open(int folder_fd, int most);
// Valid until the next call; NULL at the end.
const struct dirent64 *folder_listing_next(FolderListing *listing);
void folder_listing_clear(FolderListing *listing);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FolderListing, folder_listing_clear)

// Calls back with the name of each entry that changes in a folder. Where the kernel cannot, nothing is ever reported,
// so callers poll as well. Close it with handle_close.
uv_fs_event_t *folder_watch_new(uv_loop_t *loop, int folder_fd, uv_fs_event_cb callback, void *data);
// A watch misses little: a folder that is replaced whole, or a file written under another name. So what is watched and
// quiet is looked at in one poll of this many.
enum { POLLS_PER_WATCHED_LOOK = 4 };
