// For the files behind storage.h: one system call, made directly or under a deadline as its file system demands.
#pragma once

#include "agent/collect/storage/storage.h"

typedef struct {
    dev_t device;
    unsigned long type; // 0 until it is needed
} FileSystem;

// NULL for a descriptor that did not come from storage.h.
FileSystem *file_system_of(int fd);
// Returns `fd`, which may be -1. `system` may be NULL.
int fd_remember(int fd, const FileSystem *system);
bool fd_may_hang(int fd);

// Owns all that the system call touches, because it may outlive its caller.
typedef struct Call {
    long (*make)(struct Call *call);
    int fd, flags;
    off_t offset;
    size_t size;
    char *path;

    long result;
    int failure;
    int owned_fd; // to be closed if nobody takes it
    struct stat status;
    struct statx details;
    char *bytes;
    GStrv patterns;
    GPtrArray *matches;
    GArray *batch; // Inquiry or Lookup
} Call;

Call *call_new(long (*make)(Call *), int fd, const char *path);
void call_free(void *data);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Call, call_free)

// These take the call, and give it back if it has succeeded.
Call *call_on_path(const char *subject, Call *call);
Call *call_on_device(dev_t device, Call *call);
Call *call_on_fd(Call *call);

// The system call behind storage_resolve.
long fd_open_in_root(int root_fd, const char *path);
