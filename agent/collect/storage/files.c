#include "agent/collect/storage/files.h"

#include <errno.h>
#include <fcntl.h>

#include "common/log.h"

bool file_is_regular_of(const struct stat *status, uid_t owner) {
    return S_ISREG(status->st_mode) && (owner == ANY_OWNER || status->st_uid == owner);
}

int file_reopen(int path_fd) {
    return storage_reopen(path_fd, O_RDONLY | O_NONBLOCK);
}

bool file_is_same(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

int64_t file_changed_us(const struct stat *status) {
    int64_t seconds = CLAMP(status->st_mtim.tv_sec, 0, (int64_t)G_MAXUINT32);
    return seconds * G_USEC_PER_SEC + status->st_mtim.tv_nsec / 1000;
}

FolderListing folder_listing_open(int folder_fd, int most) {
    return (FolderListing){folder_fd < 0 ? -1 : storage_reopen(folder_fd, O_DIRECTORY), most, g_ptr_array_new(), 0};
}

const struct dirent64 *folder_listing_next(FolderListing *listing) {
    if (listing->next == listing->batch->len && listing->fd >= 0 && listing->left > 0) {
        g_ptr_array_unref(listing->batch);
        listing->batch = storage_list(listing->fd);
        listing->left -= (int)listing->batch->len;
        listing->next = 0;
    }
    return listing->next < listing->batch->len ? listing->batch->pdata[listing->next++] : NULL;
}

void folder_listing_clear(FolderListing *listing) {
    fd_clear(&listing->fd);
    g_ptr_array_unref(listing->batch);
}

uv_fs_event_t *folder_watch_new(uv_loop_t *loop, int folder_fd, uv_fs_event_cb callback, void *data) {
    uv_fs_event_t *watch = g_new0(uv_fs_event_t, 1);
    uv_fs_event_init(loop, watch);
    watch->data = data;
    // Adding a watch checks the right to read the folder, which opening it asks of its server under a deadline.
    g_auto(Fd) opened = storage_reopen(folder_fd, O_DIRECTORY);
    int status = opened < 0 ? -errno : uv_fs_event_start(watch, callback, fd_path(folder_fd).text, 0);
    if (status != 0)
        log_debug("cannot watch a folder (%s), so it is polled", uv_strerror(status));
    return watch;
}
