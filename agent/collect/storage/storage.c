#include "agent/collect/storage/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "agent/collect/storage/deadline.h"
#include "common/each.h"

typedef struct {
    dev_t device;
    unsigned long type; // 0 until it is needed
} FileSystem;

// Owns all that the system call touches, because it may outlive its caller.
typedef struct SystemCall {
    long (*make)(struct SystemCall *call);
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
    GArray *batch; // QueuedStat or PathLookup
} SystemCall;

enum { CLOSING_THREADS = 8, LISTING_BYTES = 32 * 1024, MAX_LINKS = 40, ZFS_MAGIC = 0x2fc12fc1 };

// Any other file system may depend on a server.
static const unsigned long local_types[] = {
    EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC, BTRFS_SUPER_MAGIC, ZFS_MAGIC, TMPFS_MAGIC, OVERLAYFS_SUPER_MAGIC,
};

static GHashTable *file_systems; // descriptor -> FileSystem

// Closing can block too.
static void close_unwatched(void *fd, void *unused G_GNUC_UNUSED) {
    close(GPOINTER_TO_INT(fd) - 1);
}

static void call_free(void *data) {
    static GThreadPool *closers;
    SystemCall *call = data;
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

G_DEFINE_AUTOPTR_CLEANUP_FUNC(SystemCall, call_free)

// Takes the strings and arrays among the arguments.
static SystemCall *call_new(SystemCall arguments) {
    arguments.owned_fd = -1;
    return g_memdup2(&arguments, sizeof arguments);
}

static void work(void *data) {
    SystemCall *call = data;
    call->result = call->make(call);
    call->failure = errno;
}

static SystemCall *if_successful(SystemCall *call) {
    if (call->result >= 0)
        return call;
    errno = call->failure;
    call_free(call);
    return NULL;
}

// The call_on_ functions take the call, and give it back if it has succeeded.
static SystemCall *call_on_path(const char *subject, SystemCall *call) {
    return deadline_run(&(BlockingCall){subject, true, work, call_free}, call) ? if_successful(call) : NULL;
}

static SystemCall *call_on_device(dev_t device, SystemCall *call) {
    g_autofree char *subject = g_strdup_printf("device %ju", (uintmax_t)device);
    return deadline_run(&(BlockingCall){subject, false, work, call_free}, call) ? if_successful(call) : NULL;
}

// NULL for a descriptor that was not opened here.
static FileSystem *file_system_of(int fd) {
    return file_systems ? g_hash_table_lookup(file_systems, GINT_TO_POINTER(fd)) : NULL;
}

static bool is_local_type(unsigned long type) {
    for (size_t i = 0; i < G_N_ELEMENTS(local_types); i++)
        if (type == local_types[i])
            return true;
    return false;
}

static bool fd_may_hang(int fd) {
    return file_system_of(fd) && !is_local_type(storage_type(fd));
}

static SystemCall *call_on_fd(SystemCall *call) {
    if (fd_may_hang(call->fd))
        return call_on_device(file_system_of(call->fd)->device, call);
    work(call);
    return if_successful(call);
}

static long make_statfs(SystemCall *call) {
    struct statfs system;
    return fstatfs(call->fd, &system) == 0 ? (long)(uint32_t)system.f_type : -1;
}

unsigned long storage_type(int fd) {
    FileSystem *system = file_system_of(fd);
    if (system && !system->type) {
        g_autoptr(SystemCall) call = call_on_device(system->device, call_new((SystemCall){make_statfs, .fd = fd}));
        system->type = call ? call->result : 0;
    }
    return system ? system->type : 0;
}

static long make_close(SystemCall *call) {
    return close(g_steal_fd(&call->owned_fd));
}

void fd_clear(int *fd) {
    int earlier_failure = errno;
    const FileSystem *system = file_system_of(*fd);
    if (system && system->type && !is_local_type(system->type)) {
        SystemCall *call = call_new((SystemCall){.make = make_close});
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

// Returns `fd`, which may be -1. `system` may be NULL.
static int fd_remember(int fd, const FileSystem *system) {
    file_systems = file_systems ?: g_hash_table_new_full(NULL, NULL, NULL, g_free);
    if (fd >= 0 && system)
        g_hash_table_insert(file_systems, GINT_TO_POINTER(fd), g_memdup2(system, sizeof *system));
    return fd;
}

FdPath fd_path(int fd) {
    FdPath path;
    g_snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

static long describe_opened(SystemCall *call, long fd) {
    call->owned_fd = (int)fd;
    return fd < 0 ? -1 : fstat(call->owned_fd, &call->status);
}

static long make_open(SystemCall *call) {
    return describe_opened(call, openat(call->fd, call->path, call->flags | O_CLOEXEC));
}

static void close_entry(void *fd) {
    int earlier_failure = errno;
    close(*(int *)fd);
    errno = earlier_failure;
}

// What RESOLVE_IN_ROOT does, a name at a time.
static long walk_in_root(int root_fd, const char *path) {
    g_autoptr(GArray) entered = g_array_new(FALSE, FALSE, sizeof(int)); // what has been entered below the root
    g_array_set_clear_func(entered, close_entry);
    g_autoptr(GString) rest = g_string_new(path);
    for (int links = 0;;) {
        int here = entered->len ? g_array_index(entered, int, entered->len - 1) : root_fd;
        g_string_erase(rest, 0, (gssize)strspn(rest->str, "/"));
        g_autofree char *name = g_strndup(rest->str, strcspn(rest->str, "/"));
        g_string_erase(rest, 0, (gssize)strlen(name));
        if (!*name)
            return fcntl(here, F_DUPFD_CLOEXEC, 0);
        char target[PATH_MAX];
        ssize_t size = readlinkat(here, name, target, sizeof target);
        if (size > 0 && ++links > MAX_LINKS) {
            errno = ELOOP;
            return -1;
        }
        if (size > 0) {
            g_string_prepend_len(rest, target, size);
            g_array_set_size(entered, *target == '/' ? 0 : entered->len);
        } else if (g_str_equal(name, "..")) {
            g_array_set_size(entered, MAX(entered->len, 1) - 1);
        } else if (!g_str_equal(name, ".")) {
            int fd = openat(here, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
            if (fd < 0)
                return -1;
            g_array_append_val(entered, fd);
        }
    }
}

static long fd_open_in_root(int root_fd, const char *path) {
    // The bundles are compiled with the headers of Linux 4.18. These numbers are the same on every processor.
    enum { OPENAT2 = 437, NO_MAGIC_LINKS = 0x02, IN_ROOT = 0x10 };
    struct {
        uint64_t flags, mode, resolve;
    } how = {O_PATH | O_CLOEXEC, 0, IN_ROOT | NO_MAGIC_LINKS};
    long fd = syscall(OPENAT2, root_fd, path, &how, sizeof how);
    // Linux has it since 5.6, and older container runtimes forbid it.
    return fd < 0 && (errno == ENOSYS || errno == EPERM) ? walk_in_root(root_fd, path) : fd;
}

static long make_resolve(SystemCall *call) {
    return describe_opened(call, fd_open_in_root(call->fd, call->path));
}

// Even from a local folder a path may lead onto any mount.
static int look_up(SystemCall *call, struct stat *status) {
    const FileSystem *parent = file_system_of(call->fd);
    g_autofree char *subject = g_strdup_printf("%d %s", call->fd, call->path);
    g_autoptr(SystemCall) done = fd_may_hang(call->fd) ? call_on_fd(call) : call_on_path(subject, call);
    if (!done)
        return -1;
    if (status)
        *status = done->status;
    FileSystem own = {.device = done->status.st_dev};
    return fd_remember(g_steal_fd(&done->owned_fd), parent && parent->device == own.device ? parent : &own);
}

int storage_open(int folder_fd, const char *path, int flags, struct stat *status) {
    return look_up(call_new((SystemCall){make_open, folder_fd, flags, .path = g_strdup(path)}), status);
}

int storage_resolve(int root_fd, const char *path, struct stat *status) {
    return look_up(call_new((SystemCall){make_resolve, root_fd, .path = g_strdup(path)}), status);
}

static long make_reopen(SystemCall *call) {
    return call->owned_fd = open(fd_path(call->fd).text, call->flags | O_CLOEXEC);
}

int storage_reopen(int fd, int flags) {
    g_autoptr(SystemCall) done = call_on_fd(call_new((SystemCall){make_reopen, fd, .flags = flags}));
    return done ? fd_remember(g_steal_fd(&done->owned_fd), file_system_of(fd)) : -1;
}

int storage_duplicate(int fd) {
    return fd_remember(fcntl(fd, F_DUPFD_CLOEXEC, 0), file_system_of(fd));
}

static long make_statx(SystemCall *call) {
    return statx(AT_FDCWD, call->path, 0, STATX_BASIC_STATS | STATX_BTIME, &call->details);
}

bool storage_stat_path(const char *path, const char *target, struct statx *status) {
    g_autoptr(SystemCall) done = call_on_path(target, call_new((SystemCall){make_statx, .path = g_strdup(path)}));
    if (done)
        *status = done->details;
    return done != NULL;
}

static long make_read(SystemCall *call) {
    call->bytes = g_malloc(call->size);
    return pread(call->fd, call->bytes, call->size, call->offset);
}

ssize_t storage_read(int fd, void *bytes, size_t size, off_t offset) {
    if (!fd_may_hang(fd))
        return pread(fd, bytes, size, offset);
    g_autoptr(SystemCall) done = call_on_fd(call_new((SystemCall){make_read, fd, .offset = offset, .size = size}));
    if (done && done->result > 0)
        memcpy(bytes, done->bytes, done->result);
    return done ? done->result : -1;
}

static long make_seek(SystemCall *call) {
    return lseek(call->fd, call->offset, call->flags);
}

off_t storage_seek(int fd, off_t offset, int whence) {
    g_autoptr(SystemCall) done = call_on_fd(call_new((SystemCall){make_seek, fd, .flags = whence, .offset = offset}));
    return done ? done->result : -1;
}

static long make_list(SystemCall *call) {
    call->bytes = g_malloc(LISTING_BYTES);
    return syscall(SYS_getdents64, call->fd, call->bytes, LISTING_BYTES);
}

GPtrArray *storage_list(int fd) {
    g_autoptr(SystemCall) done = call_on_fd(call_new((SystemCall){make_list, .fd = fd}));
    GPtrArray *entries = g_ptr_array_new_with_free_func(g_free);
    for (long at = 0; done && at < done->result;) {
        const struct dirent64 *entry = (const void *)(done->bytes + at);
        g_ptr_array_add(entries, g_memdup2(entry, entry->d_reclen));
        at += entry->d_reclen;
    }
    return entries;
}

static long make_glob(SystemCall *call) {
    call->matches = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev);
    for (char **pattern = call->patterns; *pattern; pattern++) {
        g_autofree char *path = g_build_filename(call->path, *pattern, NULL);
        glob_t found;
        bool any = glob(path, GLOB_BRACE | GLOB_NOSORT, NULL, &found) == 0;
        g_ptr_array_add(call->matches, any ? g_strdupv(found.gl_pathv) : g_new0(char *, 1));
        globfree(&found);
    }
    return 0;
}

GPtrArray *storage_glob(const char *folder, const char *const *patterns) {
    SystemCall *call =
        call_new((SystemCall){make_glob, .path = g_strdup(folder), .patterns = g_strdupv((char **)patterns)});
    g_autoptr(SystemCall) done = call_on_path(folder, call);
    return done ? g_steal_pointer(&done->matches) : NULL;
}

char *storage_real_path(const char *path) {
    g_auto(Fd) fd = storage_open(AT_FDCWD, path, O_PATH, NULL);
    return fd >= 0 ? g_file_read_link(fd_path(fd).text, NULL) : NULL;
}

enum { BATCH_US = 20 * 1000, STAT_FLAGS = AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH };

typedef struct {
    int fd;
    char *name;
    int failure; // 0 for none
    struct stat status;
} QueuedStat;

static GHashTable *stat_queues; // device -> GArray of QueuedStat
static GHashTable *prefetched;  // descriptor -> QueuedStat, without its name

static void lookup_clear(void *lookup) {
    g_free(((PathLookup *)lookup)->path);
}

static long make_lookups(SystemCall *call) {
    int64_t until_us = g_get_monotonic_time() + BATCH_US;
    EACH_IN_ARRAY (PathLookup, lookup, call->batch) {
        int fd = (int)fd_open_in_root(lookup->root_fd, lookup->path);
        lookup->outcome = fd >= 0 && fstat(fd, &lookup->status) == 0 ? LOOKUP_FOUND : LOOKUP_MISSING;
        if (fd >= 0)
            close(fd);
        if (g_get_monotonic_time() > until_us)
            break;
    }
    return 0;
}

void storage_look_up_all(GArray *lookups) {
    SystemCall *call = call_new((SystemCall){make_lookups, .batch = g_array_copy(lookups)});
    g_array_set_clear_func(call->batch, lookup_clear);
    unsigned digest = 0;
    EACH_IN_ARRAY (PathLookup, lookup, call->batch) {
        lookup->path = g_strdup(lookup->path);
        digest += g_str_hash(lookup->path);
    }
    g_autofree char *subject = g_strdup_printf("lookups %u", digest);
    g_autoptr(SystemCall) done = call_on_path(subject, call);
    for (unsigned i = 0; done && i < lookups->len; i++) {
        g_array_index(lookups, PathLookup, i).outcome = g_array_index(done->batch, PathLookup, i).outcome;
        g_array_index(lookups, PathLookup, i).status = g_array_index(done->batch, PathLookup, i).status;
    }
}

static long make_stat(SystemCall *call) {
    return fstatat(call->fd, call->path, &call->status, STAT_FLAGS);
}

static void queued_stat_clear(void *queued) {
    g_free(((QueuedStat *)queued)->name);
}

void storage_queue_stat(int fd, const char *name) {
    if (!fd_may_hang(fd))
        return;
    stat_queues = stat_queues ?: g_hash_table_new(NULL, NULL);
    void *device = GSIZE_TO_POINTER(file_system_of(fd)->device);
    GArray *queue = g_hash_table_lookup(stat_queues, device);
    if (!queue) {
        queue = g_array_new(FALSE, FALSE, sizeof(QueuedStat));
        g_array_set_clear_func(queue, queued_stat_clear);
        g_hash_table_insert(stat_queues, device, queue);
    }
    g_array_append_vals(queue, &(QueuedStat){fd, .name = g_strdup(name)}, 1);
}

// Stops early on a slow server, so that the sum of its answers does not look like a hang.
static long make_stats(SystemCall *call) {
    int64_t until_us = g_get_monotonic_time() + BATCH_US;
    long count = 0;
    for (; count < call->batch->len && g_get_monotonic_time() < until_us; count++) {
        QueuedStat *queued = &g_array_index(call->batch, QueuedStat, count);
        queued->failure = fstatat(queued->fd, queued->name, &queued->status, STAT_FLAGS) == 0 ? 0 : errno;
    }
    return count;
}

static gboolean prefetch(void *device, void *queue, void *unused G_GNUC_UNUSED) {
    SystemCall *call = call_new((SystemCall){make_stats, .batch = queue});
    g_autoptr(SystemCall) done = call_on_device(GPOINTER_TO_SIZE(device), call);
    prefetched = prefetched ?: g_hash_table_new_full(NULL, NULL, NULL, g_free);
    for (long i = 0; done && i < done->result; i++) {
        const QueuedStat *queued = &g_array_index(done->batch, QueuedStat, i);
        QueuedStat answer = {.failure = queued->failure, .status = queued->status};
        g_hash_table_insert(prefetched, GINT_TO_POINTER(queued->fd), g_memdup2(&answer, sizeof answer));
    }
    return TRUE;
}

void storage_prefetch_stats(void) {
    if (stat_queues)
        g_hash_table_foreach_remove(stat_queues, prefetch, NULL);
}

bool storage_stat(int fd, const char *name, struct stat *status) {
    g_autofree QueuedStat *answer = NULL;
    if (prefetched && g_hash_table_steal_extended(prefetched, GINT_TO_POINTER(fd), NULL, (void **)&answer)) {
        *status = answer->status;
        return (errno = answer->failure) == 0;
    }
    g_autoptr(SystemCall) done = call_on_fd(call_new((SystemCall){make_stat, fd, .path = g_strdup(name)}));
    if (done)
        *status = done->status;
    return done != NULL;
}
