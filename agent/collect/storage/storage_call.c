#include "agent/collect/storage/storage_call.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "agent/collect/storage/deadline.h"

enum { CLOSING_THREADS = 8, ZFS_MAGIC = 0x2fc12fc1 };

// Any other may depend on a server.
static const unsigned long local_types[] = {
    EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, ZFS_MAGIC, TMPFS_MAGIC, OVERLAYFS_SUPER_MAGIC,
};

static GHashTable *file_systems; // descriptor -> FileSystem

// Closing can block too.
static void close_unwatched(void *fd, void *unused G_GNUC_UNUSED) {
    close(GPOINTER_TO_INT(fd) - 1);
}

void call_free(void *data) {
    static GThreadPool *closers;
    Call *call = data;
    int earlier_failure = errno;
    if (call->owned_fd >= 0) {
        if (g_once_init_enter(&closers))
            g_once_init_leave(&closers, g_thread_pool_new(close_unwatched, NULL, CLOSING_THREADS, FALSE, NULL));
        g_thread_pool_push(closers, GINT_TO_POINTER(call->owned_fd + 1), NULL);
    }
    g_strfreev(call->patterns);
    g_clear_pointer(&call->matches, g_ptr_array_unref);
    g_clear_pointer(&call->batch, g_array_unref);
    g_free(call->bytes);
    g_free(call->path);
    g_free(call);
    errno = earlier_failure;
}

Call *call_new(long (*make)(Call *), int fd, const char *path) {
    Call *call = g_new(Call, 1);
    *call = (Call){make, fd, .path = g_strdup(path), .owned_fd = -1};
    return call;
}

static void work(void *data) {
    Call *call = data;
    call->result = call->make(call);
    call->failure = errno;
}

static Call *if_successful(Call *call) {
    if (call->result >= 0)
        return call;
    errno = call->failure;
    call_free(call);
    return NULL;
}

Call *call_on_path(const char *subject, Call *call) {
    return deadline_run(&(Errand){subject, true, work, call_free}, call) ? if_successful(call) : NULL;
}

Call *call_on_device(dev_t device, Call *call) {
    g_autofree char *subject = g_strdup_printf("device %ju", (uintmax_t)device);
    return deadline_run(&(Errand){subject, false, work, call_free}, call) ? if_successful(call) : NULL;
}

FileSystem *file_system_of(int fd) {
    return file_systems ? g_hash_table_lookup(file_systems, GINT_TO_POINTER(fd)) : NULL;
}

static bool is_local_type(unsigned long type) {
    for (size_t i = 0; i < G_N_ELEMENTS(local_types); i++)
        if (type == local_types[i])
            return true;
    return false;
}

bool fd_may_hang(int fd) {
    return file_system_of(fd) && !is_local_type(storage_type(fd));
}

Call *call_on_fd(Call *call) {
    if (fd_may_hang(call->fd))
        return call_on_device(file_system_of(call->fd)->device, call);
    work(call);
    return if_successful(call);
}

static long make_statfs(Call *call) {
    struct statfs system;
    return fstatfs(call->fd, &system) == 0 ? (long)(uint32_t)system.f_type : -1;
}

unsigned long storage_type(int fd) {
    FileSystem *system = file_system_of(fd);
    if (system && !system->type) {
        g_autoptr(Call) call = call_on_device(system->device, call_new(make_statfs, fd, NULL));
        system->type = call ? call->result : 0;
    }
    return system ? system->type : 0;
}

static long make_close(Call *call) {
    return close(g_steal_fd(&call->owned_fd));
}

void fd_clear(int *fd) {
    int earlier_failure = errno;
    const FileSystem *system = file_system_of(*fd);
    if (system && system->type && !is_local_type(system->type)) {
        Call *call = call_new(make_close, *fd, NULL);
        call->owned_fd = *fd;
        if ((call = call_on_device(system->device, call)))
            call_free(call);
    } else if (*fd >= 0) {
        close(*fd);
    }
    if (system)
        g_hash_table_remove(file_systems, GINT_TO_POINTER(*fd));
    errno = earlier_failure;
    *fd = -1;
}

int fd_remember(int fd, const FileSystem *system) {
    file_systems = file_systems ?: g_hash_table_new_full(NULL, NULL, NULL, g_free);
    if (fd >= 0 && system)
        g_hash_table_insert(file_systems, GINT_TO_POINTER(fd), g_memdup2(system, sizeof *system));
    return fd;
}
