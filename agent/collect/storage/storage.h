// System calls on files and folders that may lie on a hung mount. Each fails with ETIMEDOUT rather than block
// (deadline.h), and otherwise behaves like the system call of that name. Calls on a local file system are made
// directly.
#pragma once

#include <dirent.h>
#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

// `g_auto(Fd) fd = ...` closes itself.
typedef int Fd;
// Closes a descriptor that may be -1, and sets it to -1. Those from this file must be closed no other way.
void fd_clear(int *fd);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Fd, fd_clear)

typedef struct {
    char text[32];
} FdPath;

// A path that leads to what the descriptor is open on.
FdPath fd_path(int fd);

// `status` may be NULL in both.
int storage_open(int folder_fd, const char *path, int flags, struct stat *status);
// An O_PATH descriptor for a path whose symbolic links resolve as if `root_fd` were the root.
int storage_resolve(int root_fd, const char *path, struct stat *status);

// Where a path leads, as for storage_resolve.
typedef struct {
    int root_fd;
    char *path;
    enum { LOOKUP_UNKNOWN, LOOKUP_MISSING, LOOKUP_FOUND } outcome;
    struct stat status;
} PathLookup;

// Makes many lookups in one trip to the helper thread. If one of them hangs, all stay unknown.
void storage_look_up_all(GArray *lookups);

// Opens anew what a descriptor refers to.
int storage_reopen(int fd, int flags);
int storage_duplicate(int fd);

// Of a name in a folder, following no link, or of the descriptor itself if the name is "".
bool storage_stat(int fd, const char *name, struct stat *status);
// Each trip to the helper thread costs time, so polling makes one for each file system. Queue at most one stat for each
// descriptor, prefetch them all, and then call storage_stat for each: it returns the prefetched result.
void storage_queue_stat(int fd, const char *name);
void storage_prefetch_stats(void);
// With the time of birth. `target` is where the path leads, since many links in /proc may lead to one file.
bool storage_stat_path(const char *path, const char *target, struct statx *status);
// The magic number of the file system; 0 if it is unknown.
unsigned long storage_type(int fd);

ssize_t storage_read(int fd, void *bytes, size_t size, off_t offset);
off_t storage_seek(int fd, off_t offset, int whence);
// The next few hundred entries of a folder (struct dirent64); none at its end or on failure.
GPtrArray *storage_list(int fd);

// For each pattern, the paths below the folder that fit it (GStrv); braces work. NULL if the folder does not answer.
GPtrArray *storage_glob(const char *folder, const char *const *patterns);
char *storage_real_path(const char *path);
