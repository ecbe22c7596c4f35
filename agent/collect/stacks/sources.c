#include "agent/collect/stacks/sources.h"

#include "agent/collect/storage/files.h"
#include "agent/parse/stacks/source_line.h"

enum { FILE_BYTES = 1024 * 1024, ALL_BYTES = 8 * 1024 * 1024, MOST_FILES = 128 };

struct Sources {
    Pool *pool;
    GHashTable *texts; // path from the pool -> Span
    size_t bytes;
};

Sources *sources_new(Pool *pool) {
    return pool_copy(pool, &(Sources){pool, .texts = pool_table(pool)}, sizeof(Sources));
}

// A process can claim any name for its code, so only what its user or anybody may read is looked at.
static Span read_source(Sources *sources, const HostProcess *process, const char *path) {
    struct stat status;
    g_auto(Fd) path_fd = rootfs_resolve(process->rootfs, path, &status);
    if (path_fd < 0 || !file_is_regular_of(&status, status.st_mode & S_IROTH ? ANY_OWNER : process->uid) ||
        status.st_size > FILE_BYTES || sources->bytes + (size_t)status.st_size > ALL_BYTES)
        return SPAN_NONE;
    g_auto(Fd) fd = file_reopen(path_fd);
    char *text = pool_alloc(sources->pool, (size_t)status.st_size + 1);
    sources->bytes += (size_t)status.st_size;
    ssize_t size = fd < 0 ? -1 : storage_read(fd, text, (size_t)status.st_size, 0);
    return size > 0 ? (Span){text, (size_t)size} : SPAN_NONE;
}

Fd__Stack__Call sources_call(Sources *sources, const HostProcess *process, const Fd__Frame *frame) {
    if (!process->rootfs || !g_str_has_suffix(frame->file, ".py"))
        return FD__STACK__CALL__UNREAD;
    g_autofree char *absolute = g_canonicalize_filename(frame->file, process->paths[PATH_CWD] ?: "/");
    const char *path = pool_string(sources->pool, absolute);
    if (!g_hash_table_contains(sources->texts, path) && g_hash_table_size(sources->texts) < MOST_FILES)
        g_hash_table_insert(sources->texts, (void *)path,
                            pool_copy(sources->pool, (Span[]){read_source(sources, process, path)}, sizeof(Span)));
    const Span *text = g_hash_table_lookup(sources->texts, path);
    return text && text->at ? source_line_call(*text, frame->line) : FD__STACK__CALL__UNREAD;
}
