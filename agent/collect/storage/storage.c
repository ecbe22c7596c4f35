#include "agent/collect/storage/storage.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <linux/openat2.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "agent/collect/storage/storage_call.h"

enum { LISTING_BYTES = 32 * 1024, MAX_LINKS = 40 };

FdPath fd_path(int fd) {
    FdPath path;
    g_snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", fd);
    return path;
}

static long describe_opened(Call *call, long fd) {
    call->owned_fd = (int)fd;
    return fd < 0 ? -1 : fstat(call->owned_fd, &call->status);
}

static long make_open(Call *call) {
    return describe_opened(call, openat(call->fd, call->path, call->flags | O_CLOEXEC));
}

static void close_entry(void *fd) {
    int earlier_failure = errno;
    close(*(int *)fd);
    errno = earlier_failure;
}

// What RESOLVE_IN_ROOT does, a name at a time.
static long walk_in_root(int root_fd, const char *path) {
    g_autoptr(GArray) trail = g_array_new(FALSE, FALSE, sizeof(int)); // what has been entered below the root
    g_array_set_clear_func(trail, close_entry);
    g_autoptr(GString) rest = g_string_new(path);
    for (int links = 0;;) {
        int here = trail->len ? g_array_index(trail, int, trail->len - 1) : root_fd;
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
            g_array_set_size(trail, *target == '/' ? 0 : trail->len);
        } else if (g_str_equal(name, "..")) {
            g_array_set_size(trail, MAX(trail->len, 1) - 1);
        } else if (!g_str_equal(name, ".")) {
            int fd = openat(here, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
            if (fd < 0)
                return -1;
            g_array_append_val(trail, fd);
        }
    }
}

long fd_open_in_root(int root_fd, const char *path) {
    struct open_how how = {.flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    long fd = syscall(SYS_openat2, root_fd, path, &how, sizeof how);
    // Linux has it since 5.6, and older container runtimes forbid it.
    return fd < 0 && (errno == ENOSYS || errno == EPERM) ? walk_in_root(root_fd, path) : fd;
}

static long make_resolve(Call *call) {
    return describe_opened(call, fd_open_in_root(call->fd, call->path));
}

// Even from a local folder a path may lead onto any mount.
static int look_up(Call *call, struct stat *status) {
    const FileSystem *parent = file_system_of(call->fd);
    g_autofree char *subject = g_strdup_printf("%d %s", call->fd, call->path);
    g_autoptr(Call) done = fd_may_hang(call->fd) ? call_on_fd(call) : call_on_path(subject, call);
    if (!done)
        return -1;
    if (status)
        *status = done->status;
    FileSystem own = {.device = done->status.st_dev};
    return fd_remember(g_steal_fd(&done->owned_fd), parent && parent->device == own.device ? parent : &own);
}

int storage_open(int folder_fd, const char *path, int flags, struct stat *status) {
    Call *call = call_new(make_open, folder_fd, path);
    call->flags = flags;
    return look_up(call, status);
}

int storage_resolve(int root_fd, const char *path, struct stat *status) {
    return look_up(call_new(make_resolve, root_fd, path), status);
}

static long make_reopen(Call *call) {
    return call->owned_fd = open(fd_path(call->fd).text, call->flags | O_CLOEXEC);
}

int storage_reopen(int fd, int flags) {
    Call *call = call_new(make_reopen, fd, NULL);
    call->flags = flags;
    g_autoptr(Call) done = call_on_fd(call);
    return done ? fd_remember(g_steal_fd(&done->owned_fd), file_system_of(fd)) : -1;
}

int storage_duplicate(int fd) {
    return fd_remember(fcntl(fd, F_DUPFD_CLOEXEC, 0), file_system_of(fd));
}

static long make_statx(Call *call) {
    return statx(AT_FDCWD, call->path, 0, STATX_BASIC_STATS | STATX_BTIME, &call->details);
}

bool storage_stat_path(const char *path, const char *target, struct statx *status) {
    g_autoptr(Call) done = call_on_path(target, call_new(make_statx, -1, path));
    if (done)
        *status = done->details;
    return done != NULL;
}

static long make_read(Call *call) {
    call->bytes = g_malloc(call->size);
    return pread(call->fd, call->bytes, call->size, call->offset);
}

ssize_t storage_read(int fd, void *bytes, size_t size, off_t offset) {
    if (!fd_may_hang(fd))
        return pread(fd, bytes, size, offset);
    Call *call = call_new(make_read, fd, NULL);
    call->size = size;
    call->offset = offset;
    g_autoptr(Call) done = call_on_fd(call);
    if (done && done->result > 0)
        memcpy(bytes, done->bytes, done->result);
    return done ? done->result : -1;
}

static long make_seek(Call *call) {
    return lseek(call->fd, call->offset, call->flags);
}

off_t storage_seek(int fd, off_t offset, int whence) {
    Call *call = call_new(make_seek, fd, NULL);
    call->offset = offset;
    call->flags = whence;
    g_autoptr(Call) done = call_on_fd(call);
    return done ? done->result : -1;
}

static long make_list(Call *call) {
    call->bytes = g_malloc(LISTING_BYTES);
    return syscall(SYS_getdents64, call->fd, call->bytes, LISTING_BYTES);
}

int storage_list(int fd, void (*visit)(const struct dirent64 *entry, void *user), void *user) {
    g_autoptr(Call) done = call_on_fd(call_new(make_list, fd, NULL));
    if (!done)
        return -1;
    int count = 0;
    for (long at = 0; at < done->result; count++) {
        const struct dirent64 *entry = (const void *)(done->bytes + at);
        visit(entry, user);
        at += entry->d_reclen;
    }
    return count;
}

static long make_glob(Call *call) {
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
    Call *call = call_new(make_glob, -1, folder);
    call->patterns = g_strdupv((char **)patterns);
    g_autoptr(Call) done = call_on_path(folder, call);
    return done ? g_steal_pointer(&done->matches) : NULL;
}

char *storage_real_path(const char *path) {
    g_auto(Fd) fd = storage_open(AT_FDCWD, path, O_PATH, NULL);
    return fd >= 0 ? g_file_read_link(fd_path(fd).text, NULL) : NULL;
}
